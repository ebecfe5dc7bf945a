"""What the layouts of `teabench data export` share. Each task has its own."""

from collections.abc import Callable, Mapping, Sequence

from teabench.data.records import Record

Parts = Mapping[str, Sequence[Record]]
"""The records of `train`, `val` and `test`. Each one's `file` is the bare name that its photo gets."""
Layout = Callable[[Parts, Sequence[str]], dict[str, Record | str]]
"""From the parts and the classes to the files to write: for each relative path, a photo or a text."""
