"""Takes one cart through Stockhold: Reserve, pay, then Claim or Release.

For example: python checkout.py --id order-1 mug=2 tee=1
"""

import argparse
import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum

import grpc
from google.protobuf.duration_pb2 import Duration
from google.rpc.error_details_pb2 import BadRequest, ErrorInfo
from grpc_status import rpc_status

from stockhold.v1 import reservations_pb2 as pb
from stockhold.v1.errors_pb2 import Shortages
from stockhold.v1.reservations_pb2_grpc import ReservationServiceStub

# Every call is safe to send again, so gRPC may retry any of them. The deadline covers all attempts.
SERVICE_CONFIG = {
    "methodConfig": [
        {
            "name": [{"service": "stockhold.v1.ReservationService"}],
            "waitForReady": True,
            "retryPolicy": {
                "maxAttempts": 5,
                "initialBackoff": "0.1s",
                "maxBackoff": "2s",
                "backoffMultiplier": 3,
                "retryableStatusCodes": ["UNAVAILABLE"],
            },
        }
    ]
}

# A buyer is waiting for Reserve. Claim comes after the money has moved, so it tries for longer.
RESERVE_DEADLINE_SECONDS = 5
SETTLE_DEADLINE_SECONDS = 30
HOLD_FOR = Duration(seconds=600)


class Payment(StrEnum):
    """What the payment provider answered."""

    APPROVED = "approved"
    DECLINED = "declined"
    PENDING = "pending"


@dataclass(frozen=True)
class Cart:
    shop: int
    # The checkout's own token. It is the idempotency key, so it must stay the same on every attempt.
    id: str
    lines: Sequence[pb.Line]


class CheckoutError(Exception):
    """The checkout ended without a sale that is known of."""


def connect(server: str) -> grpc.Channel:
    return grpc.insecure_channel(server, options=[("grpc.service_config", json.dumps(SERVICE_CONFIG))])


def checkout(client: ReservationServiceStub, cart: Cart, pay: Callable[[], Payment]) -> str:
    """Holds the cart, takes the payment, and then sells the cart or gives it back."""
    request = pb.ReserveRequest(shop_id=cart.shop, reservation_id=cart.id, lines=cart.lines, ttl=HOLD_FOR)
    try:
        held = client.Reserve(request, timeout=RESERVE_DEADLINE_SECONDS).reservation
    except grpc.RpcError as error:
        raise CheckoutError(explain(error, cart)) from error

    # A repeat of a finished checkout must not charge the buyer again.
    if held.state == pb.RESERVATION_STATE_CLAIMED:
        return receipt(held)

    match pay():
        case Payment.APPROVED:
            return receipt(claim(client, cart, held.version))
        case Payment.DECLINED:
            release(client, cart)
            raise CheckoutError("payment declined: the cart was released")
        case Payment.PENDING:
            # Release is final, so a payment that may yet succeed keeps its hold.
            return "payment pending: the cart stays held"


def claim(client: ReservationServiceStub, cart: Cart, version: int) -> pb.Reservation:
    request = pb.ClaimRequest(shop_id=cart.shop, reservation_id=cart.id, expected_version=version)
    try:
        return client.Claim(request, timeout=SETTLE_DEADLINE_SECONDS).reservation
    except grpc.RpcError as error:
        # Refund after a refusal, such as RESERVATION_EXPIRED. After no answer, claim again.
        raise CheckoutError(f"paid but not claimed: {explain(error, cart)}") from error


def release(client: ReservationServiceStub, cart: Cart) -> None:
    try:
        client.Release(pb.ReleaseRequest(shop_id=cart.shop, reservation_id=cart.id), timeout=SETTLE_DEADLINE_SECONDS)
    except grpc.RpcError as error:
        raise CheckoutError(f"payment declined, and the hold is left to expire: {explain(error, cart)}") from error


def receipt(reservation: pb.Reservation) -> str:
    return "sold " + "; ".join(f"{a.quantity} of {a.sku} from {a.location}" for a in reservation.allocations)


def explain(error: grpc.RpcError, cart: Cart) -> str:
    """Reads a failed call's details. Programs should branch on these, never on the message."""
    info, shortages, bad_request = ErrorInfo(), Shortages(), BadRequest()
    if isinstance(error, grpc.Call) and (status := rpc_status.from_call(error)):
        for detail in status.details:
            for message in (info, shortages, bad_request):
                detail.Unpack(message)  # Does nothing unless the types match.
    facts = [info.reason] if info.reason else []
    facts += [f"only {short.available} of {cart.lines[short.line].sku} left" for short in shortages.shortages]
    facts += [f"invalid {violation.field}" for violation in bad_request.field_violations]
    return ": ".join(facts) or (
        "the call may or may not have taken effect, so run it again with the same id: "
        f"{error.code().name}: {error.details()}"
    )


def line(argument: str) -> pb.Line:
    sku, quantity = argument.rsplit("=", 1)
    return pb.Line(sku=sku, quantity=int(quantity))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", default="127.0.0.1:50051", help="Stockhold's address")
    parser.add_argument("--shop", type=int, default=1, help="the shop's id")
    parser.add_argument("--id", required=True, help="the checkout's token")
    parser.add_argument(
        "--payment", type=Payment, choices=Payment, default=Payment.APPROVED, help="what the payment provider answers"
    )
    parser.add_argument("lines", type=line, nargs="+", metavar="SKU=QUANTITY")
    args = parser.parse_args()

    with connect(args.server) as channel:
        try:
            print(checkout(ReservationServiceStub(channel), Cart(args.shop, args.id, args.lines), lambda: args.payment))
        except CheckoutError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
