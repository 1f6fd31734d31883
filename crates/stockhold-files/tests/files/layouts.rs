use stockhold_files::Error;

use super::*;

#[test]
fn a_plain_file_keeps_leading_zeros_and_a_blank_is_not_zero() {
    let file = file(PLAIN);
    assert_eq!(
        counts(&file),
        ["01234@Dock Street=0", "1234@Dock Street=1200", "MUG-1@Dock Street=15"]
    );
    assert_eq!(skips(&file), ["5 TEE-M@Café Nord: the count is blank"]);
}

#[test]
fn shopify_by_row_gives_available_or_the_new_count_less_what_is_spoken_for() {
    let expected =
        ["01234@Dock Street=-3", "MUG-1@Dock Street=15", "TEE/M 12\" print@Dock Street=28"];
    let older = SHOPIFY_BY_ROW.replace(" (not editable)", "").replace(" (current)", "");
    for file in [file(SHOPIFY_BY_ROW), file(&older)] {
        assert_eq!(counts(&file), expected);
        assert_eq!(skips(&file), ["3 MUG-1@Café Nord: not stocked", "6 @: no SKU"]);
    }
}

#[test]
fn shopifys_on_hand_is_never_taken_for_unsold() {
    assert_eq!(counts(&file("SKU,Location,Available,On hand\nA,x,15,20")), ["A@x=15"]);
    assert_refused("SKU,Location,On hand\nA,x,20", "line 1, column 3: \"On hand\" includes units");
    assert_refused(
        "SKU,Location,On hand (new)\nA,x,20",
        "line 2, column 3: \"On hand (new)\" is filled",
    );
}

#[test]
fn shopify_by_column_has_a_location_in_each_column() {
    let file = file(SHOPIFY_BY_COLUMN);
    assert_eq!(
        counts(&file),
        ["MUG-1@Dock Street=15", "TEE-M@12 Mill Lane, Unit 4=6", "TEE-M@Dock Street=0"]
    );
    assert_eq!(skips(&file), ["2 MUG-1@12 Mill Lane, Unit 4: not stocked"]);
}

#[test]
fn a_shopify_location_may_be_called_warehouse_or_stock() {
    assert_eq!(
        counts(&file("Handle,SKU,Warehouse,Stock\nmug,A,1,2")),
        ["A@Stock=2", "A@Warehouse=1"]
    );
}

#[test]
fn a_column_of_remarks_is_reported_and_a_word_among_counts_is_refused() {
    let file = file("Handle,SKU,x,Remarks\na,A,1,checked\nb,B,2,");
    assert_eq!(counts(&file), ["A@x=1", "B@x=2"]);
    assert_eq!(skips(&file), ["1 @Remarks: the column holds no counts, so it is not a location"]);
    assert_refused(
        "Handle,SKU,x,y\na,A,1,many\nb,B,2,3",
        "line 2, column 4: \"many\" is not a number",
    );
}

#[test]
fn magento_has_nothing_at_a_source_that_is_out_of_stock() {
    let file = file(MAGENTO);
    assert_eq!(counts(&file), ["MUG-1@default=15", "MUG-1@east=4", "TEE-M@east=0"]);
    assert_eq!(file.skipped, []);
    assert_refused(MAGENTO.replace("M,0,", "M,2,"), "line 4, column 3: \"2\" is not a status");
}

#[test]
fn woocommerce_takes_its_location_from_the_caller() {
    let file = read(WOOCOMMERCE.as_bytes(), Some("shop")).unwrap();
    assert_eq!(counts(&file), ["MUG-1@shop=15", "PIN@shop=0"]);
    assert_eq!(
        skips(&file),
        ["3 EBOOK@shop: the count is blank", "4 TEE-M@shop: shares its parent's stock"]
    );
    assert!(matches!(read(WOOCOMMERCE.as_bytes(), None), Err(Error::LocationNeeded)));
    assert!(matches!(read(PLAIN.as_bytes(), Some("shop")), Err(Error::LocationUnwanted)));
}

#[test]
fn equal_repeats_are_one_count_and_differing_ones_are_all_skipped() {
    let file = file("sku,location,quantity\nA,x,1\nB,x,2\nA,x,1\nB,x,3\nB,x,2\nB,y,4\nb,x,5");
    assert_eq!(counts(&file), ["A@x=1", "B@y=4", "b@x=5"]);
    let conflict =
        |line, other| format!("{line} B@x: line {other} gives this level a different count");
    assert_eq!(skips(&file), [conflict(3, 5), conflict(5, 3), conflict(6, 5)]);
}

#[test]
fn a_row_of_totals_is_not_a_sku() {
    let file = read(&b"sku,quantity\nA,1\nB,2\nTotal:,3"[..], Some("x")).unwrap();
    assert_eq!(counts(&file), ["A@x=1", "B@x=2"]);
    assert_eq!(skips(&file), ["4 Total:@: a row of totals"]);
}

#[test]
fn neither_a_price_nor_a_total_becomes_a_location() {
    let plain = read("handle,sku,qty,price\nmug,A,5,20".as_bytes(), Some("x")).unwrap();
    assert_eq!(counts(&plain), ["A@x=5"]);
    let by_column = file("Handle,SKU,East,West,Total\nmug,A,1,2,3");
    assert_eq!(counts(&by_column), ["A@East=1", "A@West=2"]);
    assert_eq!(&*by_column.skipped[0].location, "Total");
}

#[test]
fn a_magento_source_that_is_out_of_stock_sells_nothing_under_either_column_name() {
    for column in ["status", "is_in_stock"] {
        let file = file(&format!("source_code,sku,quantity,{column}\neast,A,9,0"));
        assert_eq!(counts(&file), ["A@east=0"]);
    }
}

#[test]
fn a_column_of_warehouses_beside_a_handle_is_not_taken_for_remarks() {
    assert_refused(
        "handle,sku,warehouse,stock\nmug,A,east,5",
        "line 1, column 3: \"warehouse\" holds no counts; if it holds locations, rename it",
    );
}

#[test]
fn a_row_without_counts_at_many_locations_is_one_skip() {
    let locations: String = (0..5_000).map(|n| format!(",l{n}")).collect();
    let unstocked = ",not stocked".repeat(4_999);
    let file = file(&format!("Handle,SKU{locations}\na,A,7\nb,B{unstocked},8"));
    assert_eq!(counts(&file), ["A@l0=7", "B@l4999=8"]);
    assert_eq!(
        skips(&file),
        ["2 A@: 4999 locations have no count", "3 B@: 4999 locations have no count"]
    );
}
