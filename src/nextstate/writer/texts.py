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

# Where replies are judged

LARGE_STATE = 1500
LONGEST_TEXT = 3000
BRIEF_TEXT = 400
REPLYING = """\
step returns the tuple (next state, reward, done, reply). The reply is what the caller sees: text, \
or any JSON value. A reply that spells JSON or a Python literal is compared as a value, and other \
text word by word. A call that fails must get the tool's own words for that error, so return them \
and raise nothing. Where a step shows an error with "[error] " in front, return it so.

A value that nobody could know is called open, and needs only the right type. Make up a fresh id \
from a counter or a hash, as there is no clock and no uuid4. In the steps below, a mark such as \
<3 left out> stands for parts that the call does not touch; step always gets all of the state.

"""
CALLS = "The world is a set of tools. An action is a call, {{'name', 'arguments'}}, as {form}. "
GIVEN_STATE = "The state is the world's data, made of dicts, lists, strings and numbers."
OWN_MEMORY = """\
The world's data is hidden. So `state` is the program's own memory: any JSON, and {} when an \
episode starts. Return 0 and False for the reward and done. Also define \
observe(state, action, reply), which returns the memory after a real call. It gets the memory \
from before that call, and the real reply as text. It is called for each earlier call of the \
episode in place of step, so it must note both what the reply shows and what the call changed. \
step must keep the memory up to date too, as whole episodes are also played without real replies. \
What was shown or given must be right from then on. For a record that was never shown, give the \
likeliest reply, with made-up values."""
LEFT_OUT = "<{count} left out>"
EARLIER = "The episode's earlier calls: {calls}"
WHOLE_AND_REPLY = "{given}\nstep must return: ({result[0]!r}, {result[1]}, {result[2]}, reply)"
OTHER_CALLS = "# Other kinds of call, with the state left out\n{steps}\n\n"
REPLY = "{given}\nThe reply must be: {reply}"
OPEN_REPLY = "{given}\nThe reply, which has open values, must be like: {reply}"

REPLY_DIGEST = digest([
    BRIEF_TEXT, CALLS, DIGEST, EARLIER, GIVEN_STATE, LARGE_STATE, LEFT_OUT, LONGEST_TEXT,
    OPEN_REPLY, OTHER_CALLS, OWN_MEMORY, REPLY, REPLYING, WHOLE_AND_REPLY,
])  # fmt: skip
