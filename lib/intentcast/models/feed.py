"""Streams packed batches from Parquet through Petastorm, as NumPy arrays."""

from collections.abc import Iterator
from itertools import islice
from urllib.parse import quote

import numpy as np

from intentcast.locations import AnyPath, for_each, names_in, read_footer, store_of
from intentcast.models.blocks import Block, unpack
from intentcast.models.encoding import Arrays
from intentcast.models.petastorm_bridge import batch_reader

_SHUFFLED_BATCHES = 512


class Feed:
    """Iterates over the batches in a folder, each once per pass. With a seed, each pass is shuffled differently."""

    def __init__(self, folder: AnyPath, seed: int | None = None) -> None:
        self._store, inner = store_of(folder)
        names = [name for name in names_in(folder) if name.endswith(".parquet")]
        footers = dict(zip(names, for_each(folder, lambda name: read_footer(folder / name), names), strict=True))
        # Petastorm wants URLs, but hands only their paths to the file system.
        self._urls = [f"file:///{quote(f'{inner}/{name}', safe='')}" for name in names if footers[name].num_rows]
        self._groups = sum(footer.num_row_groups for footer in footers.values() if footer.num_rows)
        self._batches = sum(footer.num_rows for footer in footers.values())
        self._random = None if seed is None else np.random.default_rng(seed)

    def __len__(self) -> int:
        return self._batches

    def __iter__(self) -> Iterator[Arrays]:
        return (unpack(block.layout, block.content) for block in self.blocks())

    def blocks(self) -> Iterator[Block]:
        """Return one pass over the batches, without unpacking them."""
        return self._read() if self._random is None else _shuffled(self._read(), self._random)

    def _read(self) -> Iterator[Block]:
        if not self._urls:
            return
        # Petastorm's own end of an epoch races with its last row group, and can come early. So it is told
        # to go on for ever, with one worker to keep the order, and the row groups are counted here.
        reader = batch_reader()(
            self._urls,
            filesystem=self._store,
            workers_count=1,
            num_epochs=None,
            results_queue_size=2,
            shuffle_row_groups=self._random is not None,
            seed=None if self._random is None else int(self._random.integers(1, 2**31)),
        )
        try:
            for group in islice(reader, self._groups):
                yield from map(Block, group.examples, group.layout, group.content)
        finally:
            reader.stop()
            reader.join()


def _shuffled(blocks: Iterator[Block], random: np.random.Generator) -> Iterator[Block]:
    """Shuffle through a bounded buffer. Batches are stored by length, and a network must not train in that order."""
    waiting: list[Block] = []
    for block in blocks:
        waiting.append(block)
        if len(waiting) > _SHUFFLED_BATCHES:
            yield waiting.pop(random.integers(len(waiting)))
    for place in random.permutation(len(waiting)):
        yield waiting[place]
