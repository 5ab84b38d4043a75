"""Compares what a controller is running on with what the files say."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from .. import _hostlist
from .._schedulers.slurm.client import SlurmClient
from .._schedulers.slurm.node_records import read_node_records
from . import edit, records, settings
from .config import Config
from .declarations import Declarations, excludes, is_yes
from .lines import canonical

NODES = "the set of nodes"
_NODE_FIGURES = {"cpus": "CPUTot", "weight": "Weight"}
_SHOWN_WORD_FOR_WORD = ("schedulerparameters", "selecttypeparameters")


@dataclass(frozen=True)
class Live:
    settings: Mapping[str, str]  # by lower-case key
    nodes: Mapping[str, Mapping[str, str]]
    partitions: Mapping[str, Mapping[str, str]]

    @property
    def same_files(self) -> bool | None:
        """By the checksum of all that the controller read. None with DebugFlags=NO_CONF_HASH."""
        return self.settings["hash_val"] == "Match" if "hash_val" in self.settings else None


def read_settings(client: SlurmClient) -> dict[str, str]:
    return {key.lower(): value for key, value in client.config().items()}


def read_live(client: SlurmClient) -> Live:
    return Live(read_settings(client), read_node_records(client), client.partitions())


def mismatches(config: Config, declared: Declarations, live: Live) -> dict[str, str]:
    """By key, or NODES. Slurm shows many values in a form of its own; only the checksum vouches for those."""
    found = {}
    for key in declared.keys:
        written, shown = config.get(key), live.settings.get(canonical(key))
        if shown is not None and _differs(key, written, shown, declared.exclude.get(key, [])):
            found[canonical(key)] = f"{key} is {shown or 'unset'}, not {written or 'unset'}"
    if wrong := next(_node_mismatches(config, declared, live), None):
        found[NODES] = wrong
    if wrong := next(_partition_mismatches(config, declared, live), None):
        found["partitions"] = wrong
    return found


def unmoved(before: Config, after: Config, keys: list[str], earlier: Mapping[str, str], live: Live) -> list[str]:
    """Without a checksum: edited settings that the controller still shows as it did."""
    shown = {key: live.settings.get(canonical(key)) for key in keys if before.get(key) != after.get(key)}
    return [
        f"{key} is still {value or 'unset'}"
        for key, value in shown.items()
        if value is not None
        and value == earlier.get(canonical(key))
        and (written := after.get(key)) is not None
        and value.lower().partition(" ")[0] != written.lower().partition(" ")[0]
    ]


def _differs(key: str, written: str | None, shown: str, excluded: list[str]) -> bool:
    if canonical(key) in _SHOWN_WORD_FOR_WORD:
        items = settings.items_of(shown.lower())
        lingering = any(excludes(key, pattern, item) for pattern in excluded for item in items)
        return lingering or not set(settings.items_of((written or "").lower())) <= set(items)
    if written is None:
        return False
    if canonical(key).endswith("type") and "/" in written and "/" in shown:
        return written.lower() != shown.lower()
    return (
        written.isdigit() and shown.partition(" ")[0].isdigit() and settings.number(written) != settings.number(shown)
    )


def _node_mismatches(config: Config, declared: Declarations, live: Live) -> Iterator[str]:
    nodes = records.nodes_of(config)
    for names, values in declared.nodes.items():
        for name in _hostlist.expand(names):
            if name not in live.nodes:
                if nodes[name].get("state", "").upper() not in ("FUTURE", "CLOUD"):  # which scontrol hides
                    yield f"there is no node {name}"
                continue
            shown = live.nodes[name]
            if records.is_external(nodes[name]) != ("EXTERNAL" in shown["State"].split("+")):
                yield f"{name} is {shown['State']}"
            for key in _NODE_FIGURES.keys() & map(canonical, values):
                if _differs(key, nodes[name].get(key), shown.get(_NODE_FIGURES[key], ""), []):
                    yield f"{name} has {_NODE_FIGURES[key]}={shown[_NODE_FIGURES[key]]}, not {nodes[name][key]}"


def _partition_mismatches(config: Config, declared: Declarations, live: Live) -> Iterator[str]:
    partitions = records.partitions_of(config)
    for name in declared.partitions:
        if name not in live.partitions:
            yield f"there is no partition {name}"
            continue
        written, shown = partitions[name], live.partitions[name]
        if not set(edit.members(config, written.get("nodes", ""))) <= set(_hostlist.expand(shown["Nodes"])):
            yield f"the partition {name} has Nodes={shown['Nodes']}, not {written['nodes']}"
        if is_yes(written.get("default")) and not is_yes(shown["Default"]):
            yield f"the partition {name} is not the default"
