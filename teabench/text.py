"""Parsing users' text, JSON, YAML and XML files, with limits and with errors that name the file."""

from pathlib import Path
from typing import Any

import pydantic_core
import yaml
from lxml import etree

from teabench.errors import TeabenchError
from teabench.schema import Location

MAX_DEPTH = 200
"""Levels of nesting in a label file. The JSON and XML parsers enforce 200 and 256 themselves."""
MAX_YAML_VALUES = 200_000


def undecodable(path: Path, encoding: str | None) -> TeabenchError:
    return TeabenchError(
        f"{path} is not {encoding or 'UTF-8'} text. Save it as UTF-8, or name its encoding with "
        "--encoding (gbk for Chinese Windows, cp1252 for Western Windows, utf-16 for 'Unicode text')."
    )


def read_text(path: Path, encoding: str | None = None) -> str:
    try:
        return path.read_text(encoding=encoding or "utf-8").removeprefix("\ufeff")
    except UnicodeError:
        raise undecodable(path, encoding) from None
    except LookupError:
        raise TeabenchError(f"--encoding {encoding} is not an encoding that Python knows.") from None
    except OSError as error:
        raise TeabenchError(f"Cannot read {path}: {error.strerror}.") from None


def read_json(path: Path, encoding: str | None = None) -> Any:
    try:
        return pydantic_core.from_json(read_text(path, encoding))
    except ValueError as error:
        reason = str(error).replace("recursion limit exceeded", f"nested more than {MAX_DEPTH} levels deep")
        raise TeabenchError(f"{path} is not valid JSON: {reason}.") from None


def read_yaml(path: Path, encoding: str | None = None) -> tuple[Any, dict[Location, int]]:
    """The document, and the line of each key.

    Every scalar stays text, so that classes named `no`, `007` or `1.10` keep their names.
    """
    lines: dict[Location, int] = {}
    too_deep = TeabenchError(f"{path} is nested more than {MAX_DEPTH} levels deep, or repeats itself.")

    def convert(node: yaml.Node, at: Location, line: int) -> Any:
        lines[at] = line + 1
        if len(at) > MAX_DEPTH or len(lines) > MAX_YAML_VALUES:
            raise too_deep
        if isinstance(node, yaml.ScalarNode):
            return None if node.tag.endswith(":null") else node.value
        if isinstance(node, yaml.SequenceNode):
            return [convert(item, (*at, i), item.start_mark.line) for i, item in enumerate(node.value)]
        mapping = {}
        for key, item in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value in mapping:
                raise TeabenchError(f"{path}, line {key.start_mark.line + 1}: repeated or malformed key.")
            mapping[key.value] = convert(item, (*at, key.value), key.start_mark.line)
        return mapping

    try:
        root = yaml.compose(read_text(path, encoding), yaml.SafeLoader)
        return (convert(root, (), 0) if root else {}), lines
    except RecursionError:
        raise too_deep from None
    except yaml.YAMLError as error:
        raise TeabenchError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None


def read_xml(path: Path, encoding: str | None = None) -> Any:
    """The root element. `encoding` applies to a file that does not declare its own."""
    data = path.read_bytes()
    if encoding and b"encoding=" not in data[:100]:
        data = read_text(path, encoding).encode()
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True)
    try:
        root = etree.fromstring(data.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        if "encoding" in error.msg.lower():
            raise undecodable(path, encoding) from None
        raise TeabenchError(f"{path} is not valid XML: {error.msg}.") from None
    declarations = root.getroottree().docinfo.internalDTD
    if declarations is not None and declarations.entities():
        raise TeabenchError(f"{path} declares XML entities, which teabench never expands. Remove them.")
    return root
