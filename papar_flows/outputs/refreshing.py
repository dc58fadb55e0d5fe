"""What every refresh of a store checks, whatever the store holds."""

from papar_flows.base.errors import ConfigError, InputError
from papar_flows.base.outcome import current_outcome
from papar_flows.base.printing import first_of
from papar_flows.outputs.generations import Generation
from papar_flows.outputs.store import Store


def is_held(store: Store, name: str) -> bool:
    """Whether the refresh must leave it alone. That is said, as a warning."""
    if (hold := store.hold) is None:
        return False
    current_outcome().line = said = (
        f"{name}: it is held at generation {hold}, so it is not refreshed; "
        "papar store release ends that"
    )
    store.warn(said)
    return True


def require_made_by(workflow: str, current: Generation | None, name: str) -> None:
    """Raise if the store is another command's."""
    if current and (its := current.manifest.workflow) != workflow:
        raise ConfigError(f"{name}: this store is kept by papar {its.replace('_', ' ')}")


def damage_to_mend(store: Store, current: Generation | None, rebuild: bool) -> list[str]:
    """The names of the damaged files that the next generation would otherwise share."""
    if not current or (rebuild and not store.is_read(current.folder)):
        return []
    problems = store.damage(current)
    if problems:
        found = first_of(problems.values())
        if store.is_read(current.folder):
            raise InputError(f"{found}; refresh the store from a source outside it")
        store.warn(f"{found}; writing it again from the source")
    return list(problems)


def require_most(lost: int, earlier: int, max_loss: float, noun: str) -> None:
    """Raise if the source lacks more of the store's records than it may."""
    if lost > max_loss * earlier:
        raise InputError(
            f"the source has lost {lost:,} of the store's {earlier:,} {noun}, more than "
            f"--max-loss {max_loss:g} allows; if that is right, raise it, or give --force"
        )


def require_limits(keep: int, **fractions: float) -> None:
    """Raise if ``--keep``, or an option that is a fraction, is out of its range."""
    for name, fraction in fractions.items():
        if not 0 <= fraction <= 1:
            flag = name.replace("_", "-")
            raise ConfigError(f"--{flag} is {fraction:g}, but must be a fraction from 0 to 1")
    if keep < 1:
        raise ConfigError(f"--keep is {keep}, but the current generation must be kept")


def conclude(store: Store, unchanged: Generation | None, keep: int, dry_run: bool) -> None:
    """End a refresh. If it needed no new generation, ``unchanged`` is the one that stays."""
    said = current_outcome()
    if not dry_run:
        if unchanged:
            store.use(unchanged)
        store.prune(keep)
        said.is_refreshed = True
    if unchanged:
        said.line = f"Nothing has changed; {store.folder} stays: {unchanged.manifest.in_brief()}"
