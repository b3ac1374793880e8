"""Studies, which resample estimators."""
