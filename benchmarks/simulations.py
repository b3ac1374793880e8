"""Noisy simulated studies: 2 to 7 unequal classes, correlated heavy-tailed genes, wrong labels."""

import numpy as np

N_TEST = 600


def noisy_study(seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """X, y and the number of leading training samples; the others are for testing."""
    rng = np.random.default_rng(seed)
    K = (2, 2, 3, 4, 2, 5, 3, 7)[seed % 8]
    n = int(np.clip(rng.uniform(25, 60) * K, 60, 300))
    p, factors = int(rng.choice([2000, 4000, 8000])), 20
    shares = rng.dirichlet(np.full(K, 6.0))
    y = np.concatenate([np.arange(6 * K) % K, rng.choice(K, n + N_TEST - 6 * K, p=shares)])

    # Classes differ in a few strong genes or many weak ones, and in the programmes (factors) that
    # many genes share. Each sample shows its class more or less fully.
    markers = int(rng.choice([5, 20, 80, 300]))
    effects = np.zeros((K, p))
    for k in range(K):
        sizes = rng.laplace(size=markers)
        length = rng.uniform(1.8, 2.8) * markers**0.17
        effects[k, rng.choice(p, markers, replace=False)] = length * sizes / np.linalg.norm(sizes)
    loadings = rng.normal(size=(factors, p)) * (rng.random((factors, p)) < 0.15)
    loadings *= rng.uniform(0.5, 1.5) / np.sqrt(1 + np.arange(factors))[:, None]
    programmes = rng.normal(size=(K, factors)) * rng.uniform(0, 0.45)
    purity = rng.uniform(0.5, 1.3, size=(len(y), 1))
    X = (rng.normal(size=(len(y), factors)) + programmes[y]) @ loadings + purity * effects[y]
    X += rng.standard_t(6, size=X.shape) * 0.82
    X = X * rng.lognormal(0, 0.4, p) + rng.normal(8, 2, p)
    wrong = rng.random(len(y)) < rng.uniform(0, 0.06)
    wrong[: 6 * K] = False
    return X, np.where(wrong, rng.choice(K, len(y), p=shares), y), n
