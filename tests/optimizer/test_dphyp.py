import functools
import itertools
import random

import pytest

from engine.optimizer.rewrite.dphyp import Hypergraph


def random_graph(seed):
    rng = random.Random(seed)
    size = rng.randint(2, 7)
    graph = Hypergraph(size)
    for _ in range(rng.randint(size - 1, 2 * size)):
        ends = [1 << n for n in rng.sample(range(size), min(size, rng.choice([2, 2, 2, 3, 4])))]
        cut = rng.randrange(1, len(ends))
        graph.connect(sum(ends[:cut]), sum(ends[cut:]))
    return graph, size


@pytest.mark.parametrize("seed", range(60))
def test_it_finds_each_connected_pair_once_and_after_its_parts(seed):
    graph, size = random_graph(seed)

    @functools.cache
    def splits(relations):
        halves = ((left, relations ^ left) for left in range(1, relations) if not left & ~relations)
        return {
            frozenset(pair)
            for pair in halves
            if graph.links(*pair) and all(side.bit_count() == 1 or splits(side) for side in pair)
        }

    pairs = graph.connected_pairs(budget=10**6)
    assert len(pairs) == len(set(map(frozenset, pairs)))
    assert set(map(frozenset, pairs)) == set().union(*map(splits, range(1 << size)))
    last_made = {left | right: place for place, (left, right) in enumerate(pairs)}
    assert all(last_made.get(side, -1) < n for n, pair in enumerate(pairs) for side in pair)


def test_a_chain_is_within_a_budget_that_a_clique_exceeds():
    chain, clique = Hypergraph(12), Hypergraph(12)
    for a, b in itertools.combinations(range(12), 2):
        clique.connect(1 << a, 1 << b)
        if b == a + 1:
            chain.connect(1 << a, 1 << b)
    assert len(chain.connected_pairs(1000)) == (12**3 - 12) // 6
    assert clique.connected_pairs(1000) is None
