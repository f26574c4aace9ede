"""Starts the shop under uvicorn on an embedded PostgreSQL, places orders, and watches them."""

import os
import socket
import subprocess
import sys
import tempfile
import time

import httpx

ORDERS = [
    ({"email": "first@example.com", "country": "FR", "total": "19.90"}, None),
    ({"email": "first@example.com", "country": "FR", "total": "240.00"}, {"approved": True}),
    ({"email": "second@example.com", "country": "DE", "total": "150.00"}, {"approved": False}),
    ({"email": "third@example.com", "country": "AQ", "total": "5.25"}, None),
]
"""Each with the review that it gets once it is paid. The carrier refuses the last."""
SETTINGS = {"SHOP_COOLING_OFF": "1", "PYTHONUNBUFFERED": "1"}


def main() -> None:
    with tempfile.TemporaryDirectory() as directory, socket.create_server(("127.0.0.1", 0)) as door:
        print("Starting PostgreSQL and the shop...", flush=True)
        url = f"http://127.0.0.1:{door.getsockname()[1]}"
        uvicorn = [sys.executable, "-m", "uvicorn", "examples.shop.app:app", "--log-level=warning"]
        shop = subprocess.Popen(
            [*uvicorn, f"--fd={door.fileno()}"],
            env={**os.environ, **SETTINGS, "AIOQUEUE_DSN": f"embedded:{directory}"},
            pass_fds=[door.fileno()],
        )
        door.close()  # requests wait at the shop's copy until it is up, and fail if it exits
        try:
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
                watch(client, {place(client, order): review for order, review in ORDERS})
        finally:
            shop.terminate()
            shop.wait()
    print("Every order is shipped or refunded. The code is in examples/shop.")


def place(client: httpx.Client, order: dict[str, str]) -> str:
    order_id = str(client.post("/orders", json=order).raise_for_status().json()["id"])
    print(f"POST /orders {order} -> order {order_id[:8]}", flush=True)
    return order_id


def watch(client: httpx.Client, reviews: dict[str, dict[str, bool] | None]) -> None:
    statuses = dict.fromkeys(reviews, "placed")
    deadline = time.monotonic() + 60
    while set(statuses.values()) - {"shipped", "refunded"}:
        if time.monotonic() > deadline:
            sys.exit(f"The orders did not complete: {statuses}")
        time.sleep(0.05)
        for order_id, known in statuses.items():
            statuses[order_id] = client.get(f"/orders/{order_id}").json()["status"]
            if statuses[order_id] != known:
                print(f"order {order_id[:8]} is {statuses[order_id]}", flush=True)
                if review := reviews.pop(order_id, None):
                    client.post(f"/orders/{order_id}/review", json=review).raise_for_status()
                    print(f"POST /orders/{order_id[:8]}/review {review}", flush=True)


if __name__ == "__main__":
    main()
