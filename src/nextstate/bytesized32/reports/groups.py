"""What it takes to predict each property that changes in the 32 games. Model-labelled.

The paper's own examples keep their places: `temperature` and `timeAboveMaxTemp` are arithmetic,
`current_aperture` and `current_focus` common sense, and a bulb's `on` science.
"""

_MEMBERS = {
    # A flag that a command names and sets.
    "plain switches": """
        isOn isOpen is_open isActivated use_sunscreen wearSpaceSuit
    """,
    # A number to add to or count down, or a flag that trips when such a number passes a limit.
    "arithmetic": """
        temperature timeAboveMaxTemp isAboveMaxTemp isSpoiled combustionTimeRemaining cycleStage
        finishedCycle durability food warm hatch grow tick objects volume
    """,
    # What everyday things do when they are used.
    "common sense": """
        current_aperture current_focus current_iso current_shutter_speed photo mode cook cut
        isDirty isWet wet foodMessName buried is_locked isChoppable isMoveable prefix given_blood
        liquid
    """,
    # Circuits, changes of state, burning and living things.
    "science": """
        on connects stateOfMatter solidShapeName isCombusting stage sunburn die
    """,
}
_GROUP = {name: group for group, names in _MEMBERS.items() for name in names.split()}

GROUPS = (*_MEMBERS, "other", "contains")
"""`contains` changes so often that it would swamp any group, so it stands alone."""


def group_of(name: str) -> str:
    """A property's group. One that none of our games changes is `other`."""
    return name if name == "contains" else _GROUP.get(name, "other")
