// Checkout takes one cart through Stockhold: Reserve, pay, then Claim or Release.
//
//	go run . --id order-1 mug=2 tee=1
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	pb "stockhold/examples/checkout/gen/stockhold/v1"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	server := flag.String("server", "127.0.0.1:50051", "Stockhold's address")
	shop := flag.Int64("shop", 1, "the shop's id")
	id := flag.String("id", "", "the checkout's token")
	answer := flag.String("payment", string(approved), "what the payment provider answers: approved, declined or pending")
	flag.Parse()
	if *id == "" || flag.NArg() == 0 || !slices.Contains([]payment{approved, declined, pending}, payment(*answer)) {
		return errors.New("usage: checkout --id ID [--payment approved|declined|pending] SKU=QUANTITY [SKU=QUANTITY ...]")
	}

	c := cart{shop: *shop, id: *id}
	for _, argument := range flag.Args() {
		line, err := parseLine(argument)
		if err != nil {
			return err
		}
		c.lines = append(c.lines, line)
	}

	connection, err := connect(*server)
	if err != nil {
		return err
	}
	defer connection.Close()
	pay := func() payment { return payment(*answer) }
	result, err := checkout(context.Background(), pb.NewReservationServiceClient(connection), c, pay)
	if err != nil {
		return err
	}
	fmt.Println(result)
	return nil
}

func parseLine(argument string) (*pb.Line, error) {
	at := strings.LastIndex(argument, "=")
	quantity, err := strconv.ParseInt(argument[at+1:], 10, 32)
	if at < 0 || err != nil {
		return nil, fmt.Errorf("%q is not SKU=QUANTITY", argument)
	}
	return &pb.Line{Sku: argument[:at], Quantity: int32(quantity)}, nil
}
