"""A ticket system's tools, for `program:`. Model-written, from a training log and the schemas."""

EDITABLE = ("title", "description", "status", "priority")


class Refused(Exception):
    """A call that fails, and changes nothing."""


def get_ticket(state, ticket_id):
    for ticket in state["ticket_queue"]:
        if ticket["id"] == ticket_id:
            return ticket
    raise Refused(f"Ticket with ID {ticket_id} not found.")


def create_ticket(state, title, description="", priority=1):
    if not state["current_user"]:
        raise Refused("User not authenticated. Please log in to create a ticket.")
    if not 1 <= priority <= 5:
        raise Refused("Invalid priority. Priority must be between 1 and 5.")
    ticket = {
        "id": state["ticket_counter"],
        "title": title,
        "description": description,
        "status": "Open",
        "priority": priority,
        "created_by": state["current_user"],
    }
    state["ticket_queue"].append(ticket)
    state["ticket_counter"] += 1
    return ticket


def edit_ticket(state, ticket_id, updates):
    ticket = get_ticket(state, ticket_id)
    if invalid := [field for field in updates if field not in EDITABLE]:
        raise Refused(f"Invalid fields for update: {', '.join(invalid)}")
    ticket.update(updates)
    return {"status": f"Ticket {ticket_id} has been updated successfully."}


def close_ticket(state, ticket_id):
    return finish(state, ticket_id, "Closed")


def resolve_ticket(state, ticket_id, resolution):
    return finish(state, ticket_id, "Resolved", resolution=resolution)


def finish(state, ticket_id, status, **more):
    ticket = get_ticket(state, ticket_id)
    if ticket["status"] == status:
        raise Refused(f"Ticket with ID {ticket_id} is already {status.lower()}.")
    ticket.update(status=status, **more)
    return {"status": f"Ticket {ticket_id} has been {status.lower()} successfully."}


def get_user_tickets(state, status=None):
    user = state["current_user"]
    if not user:
        return [{"error": "User not authenticated. Please log in to view tickets."}]
    own = [ticket for ticket in state["ticket_queue"] if ticket["created_by"] == user]
    return [ticket for ticket in own if not status or ticket["status"].lower() == status.lower()]


def ticket_login(state, username, password):
    if not (username and password):
        return {"success": False}
    state["current_user"] = username
    return {"success": True}


def ticket_get_login_status(state):
    return {"login_status": bool(state["current_user"])}


def logout(state):
    user, state["current_user"] = state["current_user"], None
    return {"success": bool(user)}


TOOLS = {
    "close_ticket": close_ticket,
    "create_ticket": create_ticket,
    "edit_ticket": edit_ticket,
    "get_ticket": get_ticket,
    "get_user_tickets": get_user_tickets,
    "logout": logout,
    "resolve_ticket": resolve_ticket,
    "ticket_get_login_status": ticket_get_login_status,
    "ticket_login": ticket_login,
}


def step(state, action):
    try:
        reply = TOOLS[action["name"]](state, **action["arguments"])
    except Refused as refusal:
        reply = {"error": str(refusal)}
    return state, 0, False, reply
