"""The yardstick for learning speed: the chapter's methods over dense NumPy arrays.

Like the chapter's listings, it estimates the whole model again after every step.
"""

import numpy as np


class DenseLearner:
    def __init__(self, world, model="ml", planner="full", epsilon=0.0, seed=0):
        S, A = world.n_states, world.n_actions
        self.true_T = np.zeros((S * A, S))
        pairs = np.repeat(np.arange(S * A), np.diff(world.first))
        np.add.at(self.true_T, (pairs, world.next_state), world.probability)
        self.true_T, self.true_R = self.true_T.reshape(S, A, S), world.mean_reward
        self.starts, self.ends = np.flatnonzero(world.start).tolist(), world.terminal.tolist()
        self.gamma, self.epsilon, self.rng = world.gamma, epsilon, np.random.default_rng(seed)
        self.N, self.rho, self.U = np.zeros((S, A, S)), np.zeros((S, A)), np.zeros(S)
        self.estimate, self.plan = getattr(self, model), getattr(self, planner)
        self.priorities = {}
        self.T, self.R = self.estimate()

    def learn(self, steps):
        """Returns the total reward."""
        rng, total, (S, A) = self.rng, 0.0, self.rho.shape
        s = rng.choice(self.starts)
        for _ in range(steps):
            if rng.random() < self.epsilon:
                a = rng.integers(A)
            else:
                q = self.lookahead(s)
                a = rng.choice(np.flatnonzero(q >= q.max() - 1e-12))
            s2, reward = rng.choice(S, p=self.true_T[s, a]), self.true_R[s, a]
            total += reward
            self.N[s, a, s2] += 1
            self.rho[s, a] += reward
            self.T, self.R = self.estimate()
            self.plan(s)
            s = rng.choice(self.starts) if self.ends[s2] else s2
        return total

    def lookahead(self, s):
        return self.R[s] + self.gamma * self.T[s] @ self.U

    # Models.

    def ml(self, n=None):
        n = np.maximum(self.N.sum(2) if n is None else n, 1)
        return self.N / n[:, :, None], self.rho / n

    def rmax(self, m=10):
        n = self.N.sum(2)
        (T, R), (s, a) = self.ml(n), np.nonzero(n < m)
        T[s, a] = 0
        T[s, a, s], R[s, a] = 1, self.true_R.max()
        return T, R

    def bayes(self):
        n = self.N.sum(2)
        return (1 + self.N) / (len(self.U) + n)[:, :, None], (1 + self.rho) / (2 + n)

    # Planners.

    def full(self, s):
        self.solve(self.T, self.R)

    def sampling(self, s):
        weights = self.rng.gamma(1 + self.N)
        R = self.rng.beta(1 + self.rho, 1 + self.N.sum(2) - self.rho)
        self.solve(weights / weights.sum(2, keepdims=True), R)

    def solve(self, T, R):
        U, gamma = self.U, self.gamma
        for _ in range(10_000):
            better = (R + gamma * T @ U).max(1)
            residual = np.abs(better - U).max()
            U[:] = better
            if residual < 1e-6:
                return

    def randomized(self, s, budget=5):
        for chosen in [s, *self.rng.integers(len(self.U), size=budget)]:
            self.U[chosen] = self.lookahead(chosen).max()

    def prioritized(self, s, budget=5):
        priorities, U = self.priorities, self.U
        priorities[s] = np.inf
        for _ in range(1 + budget):
            if not priorities:
                return
            s = max(priorities, key=priorities.get)
            del priorities[s]
            before = U[s]
            U[s] = self.lookahead(s).max()
            if change := abs(U[s] - before):
                pushes = change * self.T[:, :, s].max(1)
                for source in np.flatnonzero(pushes > 1e-12):
                    priorities[source] = max(pushes[source], priorities.get(source, 0))
