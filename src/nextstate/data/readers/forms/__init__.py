"""Forms of log in which a record is neither one step nor one chat.

A form is a function that returns a stream as it is, unless the stream's sample has that form. Then
it returns a stream of steps, or of chats as `{"messages": [...]}`, which suits any trace of tool
calls. To add a form, write such a function in a file of its own, and list it in `FORMS`.
"""

from collections.abc import Callable

from nextstate.data.readers.forms import column_lists, nested_columns, step_lists
from nextstate.data.readers.records import RecordStream

FORMS: tuple[Callable[[RecordStream], RecordStream], ...] = (
    step_lists.unpack_episodes,
    step_lists.unpack_steps,
    nested_columns.lift,
    column_lists.unpack,
)
"""Applied in this order, as one form may lie inside another."""
