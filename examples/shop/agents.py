"""Three scripted agents for the tasks in tasks.jsonl: `careful`, `hasty` and `reckless`."""

import json
import re


def careful(episode):
    """Looks before it acts, and wins every task."""
    work(episode, checks=True, packs=True)


def hasty(episode):
    """Orders without a look at the stock or the credit."""
    work(episode, checks=False, packs=True)


def reckless(episode):
    """Also ships orders that are not packed, which the real shop refuses."""
    work(episode, checks=False, packs=False)


def work(episode, checks, packs):
    def call(name, **arguments):
        """The reply's fields. An error has none."""
        try:
            reply = json.loads(episode.call(name, arguments))
        except ValueError:
            return {}
        return reply if isinstance(reply, dict) else {}

    if found := re.match(r"Cancel order (\d+)", episode.task):
        call("cancel_order", order_id=int(found[1]))
    elif found := re.match(r"Ship order (\d+)", episode.task):
        order_id = int(found[1])
        if packs and call("get_order", order_id=order_id).get("status") == "placed":
            call("pack_order", order_id=order_id)
        call("ship_order", order_id=order_id)
    elif found := re.match(r"Order (\d+) of (\w+) for customer (\d+)", episode.task):
        quantity, sku, customer_id = int(found[1]), found[2], int(found[3])
        if checks:
            product = call("get_product", sku=sku)
            credit = call("get_customer", customer_id=customer_id).get("credit", 0)
            quantity = min(quantity, product.get("stock", 0))
            if (short := quantity * product.get("price", 0) - credit) > 0:
                call("add_credit", customer_id=customer_id, amount=short)
        call("place_order", customer_id=customer_id, sku=sku, quantity=quantity)
