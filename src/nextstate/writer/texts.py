"""The wording of the prompts that ask for a program."""

from nextstate.util.files import digest

SMALL_STATE = 400
TYPICAL_CHARS = 5000
MOST_CHARS = 32_000

OPENING = """\
Write a Python program that simulates a world exactly. It defines a function step(state, action), \
which is called for one step at a time. It may change `state` in place. An action can fail.

{shape}

The program runs in a sandbox, which starts afresh for each call, and has no files, clock or \
packages beyond the standard library. It will be tested on steps that you have not seen, so write \
the world's general rules, and no tests or examples.

"""
EARNED = (
    "step returns the tuple (next state, reward, done): the reward is that of this one step, and "
    "done says whether it ends the episode."
)
SHAPES = {
    "facts": "The state is a list of strings: all the facts that hold, in any order. " + EARNED,
    "json": "The state is made of dicts, lists, strings, numbers, booleans and None. " + EARNED,
    "objects": "The world is a text game, and the action is a command. The state is a dict: "
    "'objects' is a list, 'next_uuid' the next free uuid, 'task_text' the goal, and 'progress' is "
    "{'score': number, 'gameOver': bool, 'gameWon': bool}. An object is {'name': 'cup (ID: 7)', "
    "'uuid': 7, 'type': 'Cup', 'properties': {...}, 'contains': [the names of the objects directly "
    "in it]}. In one step the action takes effect, the world runs by itself for one tick, and the "
    "progress is worked out. step returns the whole next state, in the same form.",
}
WITH_TASK = " If it needs the episode's task, define it as step(state, action, task)."
RULES = "# Rules of the world\n{rules}\n\n"
EXAMPLES = "# Steps of the world\n{steps}\n\n"
WHOLE = "{given}\nstep must return: {result!r}"
CHANGED = "{given}\nThe whole state that step must return differs from this one so: {result!r}"
FIRST = "Write `def step(state, action):` and whatever it needs, in one ```python block."
PROGRAM = "# Your {which} program\n```python\n{program}```\n\n"
SCORE = "It gets {correct} of {n} steps right. Here are some of its mistakes.\n\n{mistakes}\n\n"
CRASHES = "It crashes:\n{crashes}\n\n"
MISTAKE = "{step}\n{what} ({alike} like this): {errors}"
WORSE = "Your last change to it made it worse, and was undone. Try another way.\n\n"
UNUSABLE = "Your last reply could not be used: {fault}.\n\n"
AGAIN = "This is attempt {number}. Reply with the whole corrected program in one ```python block."

DIGEST = digest([
    AGAIN, CHANGED, CRASHES, EARNED, EXAMPLES, FIRST, MISTAKE, MOST_CHARS, OPENING, PROGRAM,
    RULES, SCORE, SHAPES, SMALL_STATE, TYPICAL_CHARS, UNUSABLE, WHOLE, WITH_TASK, WORSE,
])  # fmt: skip
"""A setting of each writing run: one that began with other wording does not resume."""
