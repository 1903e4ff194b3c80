"""Find the nth least of many runs of words, without sorting them."""

from engine.kernels.intrinsics import mix, u64
from engine.kernels.jit import Array, kernel


@kernel("out i8, out i4, in i8, in i8, in i8")
def select(words: Array, rows: Array, starts: Array, ends: Array, places: Array) -> None:
    """Shuffle each run, and `rows` with it, until what belongs at its place is there, with
    nothing greater before it and nothing less after it."""
    for run in range(len(places)):
        low, high, place = starts[run], ends[run], places[run]
        while low <= place < high and high - low > 1:
            pivot = words[u64(low) + mix(low ^ high << 32) % u64(high - low)]
            # Swapping always, and moving on only sometimes, leaves the processor nothing to guess.
            for bound in range(2):
                edge = low
                for at in range(u64(low), u64(high)):
                    word, row = words[at], rows[at]
                    words[at], rows[at] = words[u64(edge)], rows[u64(edge)]
                    words[u64(edge)], rows[u64(edge)] = word, row
                    edge += word <= pivot if bound else word < pivot
                if place < edge:
                    high = low if bound else edge
                    break
                moved, low = edge > low, edge
                if moved:
                    break


@kernel("in i4, in i8, i8, out i8")
def keep_least_few(groups: Array, words: Array, count: int, heaps: Array) -> None:
    """Keep each group's `count` least words in a heap of its own, with the greatest on top."""
    for row in range(len(groups)):
        top, word, place, child = groups[row] * count, words[row], 0, 1
        if word < heaps[u64(top)]:
            while child < count:
                if child + 1 < count and heaps[top + child + 1] > heaps[top + child]:
                    child += 1
                if heaps[top + child] <= word:
                    break
                heaps[top + place] = heaps[top + child]
                place, child = child, 2 * child + 1
            heaps[top + place] = word
