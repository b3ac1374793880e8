"""Censored survival times, and the statistics that judge a risk score. All of it is on the host."""
