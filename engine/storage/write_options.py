"""The options of COPY TO."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from engine.errors import BindError, UnsupportedError, did_you_mean
from engine.storage.listing import compression_of, format_of, is_other_format
from engine.storage.options import FORMATS, character

_ALIASES = {
    "codec": "compression",
    "sep": "delimiter",
    "delim": "delimiter",
    "overwrite_or_ignore": "overwrite",
}
_COMMON = (
    *("format", "compression", "partition_by", "write_partition_columns"),
    *("per_thread_output", "overwrite", "append"),
)
_BY_FORMAT = {"parquet": ("row_group_size",), "csv": ("header", "delimiter")}
_COMPRESSIONS = {
    "parquet": ("snappy", "zstd", "gzip", "brotli", "lz4", "none"),
    "csv": ("none", "gzip", "zstd"),
}
_SWITCHES = {"true": True, "on": True, "1": True, "false": False, "off": False, "0": False}


class Mode(enum.Enum):
    """What happens to data that is already at the target."""

    CREATE = "it is an error"
    APPEND = "it stays"
    PARTITIONS = "the partitions that are written are replaced"
    ALL = "it is all replaced"


@dataclass(frozen=True)
class WriteOptions:
    format: str
    compression: str | None
    mode: Mode
    partition_by: tuple[str, ...]
    write_partition_columns: bool
    per_thread_output: bool
    row_group_size: int
    header: bool
    delimiter: str

    @staticmethod
    def of(path: str, given: Mapping[str, Sequence[str]]) -> WriteOptions:
        """`given` has the words that follow each option's name."""
        options = _Given({_ALIASES.get(name, name): words for name, words in given.items()})
        announced = path.rpartition(".")[2] if is_other_format(path) else format_of(path)
        format = options.word("format", announced or "parquet").lower()
        if format not in FORMATS:
            raise UnsupportedError(f"COPY writes Parquet and CSV, not {format}")
        for name in options.words:
            if name not in (known := (*_COMMON, *_BY_FORMAT[format])):
                raise BindError(
                    f'COPY to {format} has no option "{name}"', hint=did_you_mean(name, known)
                )
        size = options.word("row_group_size", "262144").replace("_", "")
        if not (size.isdecimal() and 0 < int(size[:12]) < 2**31):
            raise BindError("ROW_GROUP_SIZE must be a number of rows")
        if options.words.get("partition_by") == []:
            raise BindError("PARTITION_BY needs a column")
        return WriteOptions(
            format,
            _compression(format, path, options),
            _mode(options),
            tuple(options.words.get("partition_by", ())),
            options.switch("write_partition_columns"),
            options.switch("per_thread_output"),
            int(size),
            options.switch("header", default=True),
            character("DELIMITER", options.word("delimiter", "\t" if ".tsv" in path[-8:] else ",")),
        )

    @property
    def extension(self) -> str:
        if self.format == "parquet":
            return ".parquet"
        return {"gzip": ".csv.gz", "zstd": ".csv.zst"}.get(self.compression or "", ".csv")


@dataclass(frozen=True)
class _Given:
    words: Mapping[str, Sequence[str]]

    def word(self, name: str, default: str) -> str:
        words = self.words.get(name, [default])
        if len(words) != 1:
            raise BindError(f"{name.upper()} takes one value")
        return words[0]

    def switch(self, name: str, default: bool = False) -> bool:
        if self.words.get(name) == []:
            return True
        word = self.word(name, str(default)).lower()
        if word not in _SWITCHES:
            raise BindError(f"{name.upper()} must be true or false")
        return _SWITCHES[word]


def _compression(format: str, path: str, options: _Given) -> str | None:
    choices = _COMPRESSIONS[format]
    default = (format == "csv" and compression_of(path)) or choices[0]
    chosen = options.word("compression", default).lower().replace("uncompressed", "none")
    if chosen not in choices:
        raise BindError(f"COMPRESSION must be one of {', '.join(choices)}")
    return None if chosen == "none" else chosen


def _mode(options: _Given) -> Mode:
    scope = [word.upper() for word in options.words.get("overwrite", ())]
    if scope in (["ALL"], ["PARTITIONS"]):
        overwrite = Mode[scope[0]]
    else:
        overwrite = Mode.PARTITIONS if options.switch("overwrite") else Mode.CREATE
    if not options.switch("append"):
        return overwrite
    if overwrite is not Mode.CREATE:
        raise BindError("choose one of APPEND and OVERWRITE")
    return Mode.APPEND
