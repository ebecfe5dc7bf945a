"""Setting aside the results and checkpoints of other settings, where the command that made them finds them again."""

from pathlib import Path

from teabench.console import say, warn
from teabench.display.table import plural
from teabench.errors import TeabenchError, some
from teabench.results.result import RunId
from teabench.results.store import CHECKPOINT, Store, metadata_of
from teabench.runs.plan import Plan


def _move_run(store: Store, source: Store, result_path: Path, target: Store, run: RunId) -> None:
    """The result file goes last, so that a move that was cut short is made again."""
    old, new = source.model_folder(run), target.model_folder(run)
    paths = [path for path in store.private.under(old) if path.name != CHECKPOINT]
    store.private.move(paths, [new / path.relative_to(old) for path in paths])
    target.result_path(run).parent.mkdir(parents=True, exist_ok=True)
    result_path.replace(target.result_path(run))
    store.private.prune(result_path.parent)


def _swap_checkpoints(store: Store, run: RunId, key: str) -> None:
    path = store.model_folder(run) / CHECKPOINT
    if other := metadata_of(path).get("key"):
        store.private.adopt([path])  # it says itself that it is teabench's
        if other != key and other.isalnum():
            store.private.move([path], [store.shelf(other).model_folder(run) / CHECKPOINT])
    if (shelved := store.shelf(key).model_folder(run) / CHECKPOINT).exists():
        store.private.move([shelved], [path])


def tidy(plan: Plan, store: Store) -> None:
    """Set stale results and checkpoints aside, and fetch back those that fit. Refuses to touch others' results."""
    reasons = "; ".join(dict.fromkeys(reason for _, reason in plan.stale.values()))
    foreign = [path.name for path, (result, _) in plan.stale.items() if not store.made_here(result)]
    if foreign and not store.private.force:
        raise TeabenchError(
            f"{store.root} holds results that were not trained there ({some(foreign, 3)}), and they differ from "
            f"this command in {reasons}. Choose another --out, or add --force to set them aside."
        )
    for path, (result, _) in plan.stale.items():
        _move_run(store, store, path, store.shelf(result.key), result.run)
    if plan.stale:
        warn(
            f"Moved {plural(len(plan.stale), 'earlier result')} to {store.root / 'superseded'}, because of a change "
            f"in {reasons}. The command that made them brings them back."
        )
    for job in plan.jobs + plan.shelved:
        _swap_checkpoints(store, job.run, job.key)
    for job in plan.shelved:
        shelf = store.shelf(job.key)
        _move_run(store, shelf, shelf.result_path(job.run), store, job.run)
    if reused := len(plan.done) + len(plan.shelved):
        say(f"{reused} of {reused + len(plan.jobs)} runs are done already.")
