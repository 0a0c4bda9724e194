"""Reads what happened in an arena."""


def use(fighter, hold=0, seconds=2):
    fighter.press(hold=hold)
    return fighter.arena.run(seconds)


def of_kind(events, kind):
    return [event for event in events if event.kind == kind]


def marks(events):
    """Returns the tick and name of each step that `packs.mark` made."""
    return [(event.tick, event.name) for event in of_kind(events, "projectile")]


def names(events):
    return [name for _, name in marks(events)]


def amounts(events):
    return [event.details["amount"] for event in of_kind(events, "damage")]
