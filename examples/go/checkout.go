package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "stockhold/examples/checkout/gen/stockhold/v1"
)

// Every call is safe to send again, so gRPC may retry any of them. The deadline covers all attempts.
const serviceConfig = `{
	"methodConfig": [{
		"name": [{"service": "stockhold.v1.ReservationService"}],
		"waitForReady": true,
		"retryPolicy": {
			"maxAttempts": 5,
			"initialBackoff": "0.1s",
			"maxBackoff": "2s",
			"backoffMultiplier": 3,
			"retryableStatusCodes": ["UNAVAILABLE"]
		}
	}]
}`

const (
	// A buyer is waiting for Reserve. Claim comes after the money has moved, so it tries for longer.
	reserveDeadline = 5 * time.Second
	settleDeadline  = 30 * time.Second
	holdFor         = 10 * time.Minute
)

// payment is what the payment provider answered.
type payment string

const (
	approved payment = "approved"
	declined payment = "declined"
	pending  payment = "pending"
)

type cart struct {
	shop int64
	// The checkout's own token. It is the idempotency key, so it must stay the same on every attempt.
	id    string
	lines []*pb.Line
}

func connect(server string) (*grpc.ClientConn, error) {
	return grpc.NewClient(server,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultServiceConfig(serviceConfig))
}

// checkout holds the cart, takes the payment, and then sells the cart or gives it back.
func checkout(ctx context.Context, client pb.ReservationServiceClient, c cart, pay func() payment) (string, error) {
	reserveCtx, cancel := context.WithTimeout(ctx, reserveDeadline)
	defer cancel()
	held, err := client.Reserve(reserveCtx, &pb.ReserveRequest{
		ShopId: c.shop, ReservationId: c.id, Lines: c.lines, Ttl: durationpb.New(holdFor),
	})
	if err != nil {
		return "", explain(err, c)
	}

	// A repeat of a finished checkout must not charge the buyer again.
	if held.GetReservation().GetState() == pb.ReservationState_RESERVATION_STATE_CLAIMED {
		return receipt(held.GetReservation()), nil
	}
	outcome := pay()

	// Once the provider has answered, settle even if the buyer has gone.
	settleCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleDeadline)
	defer cancel()
	switch outcome {
	case approved:
		sold, err := client.Claim(settleCtx, &pb.ClaimRequest{
			ShopId: c.shop, ReservationId: c.id, ExpectedVersion: held.GetReservation().GetVersion(),
		})
		if err != nil {
			// Refund after a refusal, such as RESERVATION_EXPIRED. After no answer, claim again.
			return "", fmt.Errorf("paid but not claimed: %w", explain(err, c))
		}
		return receipt(sold.GetReservation()), nil
	case declined:
		if _, err := client.Release(settleCtx, &pb.ReleaseRequest{ShopId: c.shop, ReservationId: c.id}); err != nil {
			return "", fmt.Errorf("payment declined, and the hold is left to expire: %w", explain(err, c))
		}
		return "", errors.New("payment declined: the cart was released")
	default:
		// Release is final, so a payment that may yet succeed keeps its hold.
		return "payment pending: the cart stays held", nil
	}
}

func receipt(reservation *pb.Reservation) string {
	var parts []string
	for _, a := range reservation.GetAllocations() {
		parts = append(parts, fmt.Sprintf("%d of %s from %s", a.GetQuantity(), a.GetSku(), a.GetLocation()))
	}
	return "sold " + strings.Join(parts, "; ")
}

// explain reads a failed call's details. Programs should branch on these, never on the message.
func explain(err error, c cart) error {
	var reason string
	var facts []string
	for _, detail := range status.Convert(err).Details() {
		switch detail := detail.(type) {
		case *errdetails.ErrorInfo:
			reason = detail.GetReason()
		case *pb.Shortages:
			for _, short := range detail.GetShortages() {
				facts = append(facts, fmt.Sprintf("only %d of %s left", short.GetAvailable(), c.lines[short.GetLine()].GetSku()))
			}
		case *errdetails.BadRequest:
			for _, violation := range detail.GetFieldViolations() {
				facts = append(facts, "invalid "+violation.GetField())
			}
		}
	}
	if reason != "" {
		facts = append([]string{reason}, facts...)
	}
	if len(facts) == 0 {
		return fmt.Errorf("the call may or may not have taken effect, so run it again with the same id: %w", err)
	}
	return errors.New(strings.Join(facts, ": "))
}
