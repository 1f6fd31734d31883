# shellcheck shell=bash
# Sourced by the scripts that check a running server, whose address is in STOCKHOLD_SERVER.

: "${STOCKHOLD_SERVER:?run this through make}"
passed=0
failed=0

# expect WHAT EXPECTED ACTUAL
expect() {
  if [[ $3 == "$2" ]]; then
    echo "ok      $1: $3"
    passed=$((passed + 1))
  else
    echo "FAILED  $1: expected $2, got $3"
    failed=$((failed + 1))
  fi
}

# Prints the totals, and fails if any check did.
summary() {
  echo "$passed passed, $failed failed"
  ((failed == 0))
}

# stock_service METHOD, with the request on standard input
stock_service() {
  grpcurl -plaintext -emit-defaults -max-time 30 -d @ "$STOCKHOLD_SERVER" "stockhold.v1.StockService/$1"
}

# stock SHOP SKUS UNITS: gives sku-0, sku-1 and so on UNITS each at both `east` and `west`.
stock() {
  jq --null-input --argjson shop "$1" --argjson skus "$2" --argjson units "$3" '{
    shop_id: $shop,
    create_locations: true,
    counts: [{sku: "sku-\(range($skus))", location: ("east", "west"), unsold: $units}]
  }' | stock_service SetStock >/dev/null
  shop=$1 skus=$2 stocked=$((2 * $2 * $3))
}

# expect_units SOLD HELD: checks the totals of the shop that was stocked last.
expect_units() {
  local totals
  totals=$(
    jq --null-input --argjson shop "$shop" --argjson skus "$skus" \
      '{shop_id: $shop, skus: ["sku-\(range($skus))"], page_size: 1000}' |
      stock_service GetStock |
      jq --raw-output --argjson stocked "$stocked" \
        'def sum(units): [.levels[] | units | tonumber] | add; "\($stocked - sum(.unsold)) sold, \(sum(.held)) held"'
  )
  expect units "$1 sold, $2 held" "$totals"
}
