import pytest

from nextstate.core.answers.attempts import last_attempt
from nextstate.core.answers.keys import Keys
from nextstate.util.errors import Unreadable

FACTS = Keys(("add", "remove"), optional=True)


def test_any_keys_can_mark_an_answer():
    text = "Not {'add': ['a']} but {add: ['b',], /* none */ 'remove': ()}. I kept {'c': True}."
    found = last_attempt(text, FACTS)
    assert (found.answer, found.remarks) == ({"add": ["b"], "remove": []}, [{"c": True}])
    assert last_attempt("{}", FACTS).answer == {}


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ('{"add": []} No:\nadd:\n- on(a, b)', FACTS),
        ('{"Add": ["on(a, b)"], "remove": []}', FACTS),
        ('{"patch": []} No: {“patch”: [{“op”: “remove”}]}', Keys(("patch",))),
        ("{}", Keys(("state",))),
    ],
)
def test_the_rules_for_broken_attempts_hold_for_any_keys(text, keys):
    with pytest.raises(Unreadable):
        last_attempt(text, keys)
