//! What cannot be read for certain is refused, with its line, column and cause.

use std::io::{Read, repeat};

use super::*;

fn plain(rows: &str) -> String {
    format!("sku,location,quantity\n{rows}")
}

#[test]
fn a_count_that_is_not_certainly_a_whole_number_is_refused() {
    for (cause, cells) in [
        ("could be 1200 or a decimal", &["1,200", "1.200"][..]),
        ("could be -15000 or a decimal", &["-15.000"]),
        ("is not a whole number", &["6.88", "6,5", ".5", "0.125", "1,200.5", "1e-1"]),
        (
            "is not a number",
            &["NaN", "inf", "#REF!", "-", ".", "about 5", "1 2", "1,2,3", "--1", "1e"],
        ),
        ("is beyond the limit", &["1000000000000001", "-9223372036854775808", "1e99"]),
    ] {
        for cell in cells {
            assert_refused(
                plain(&format!("A,x,\"{cell}\"")),
                &format!("line 2, column 3: {cell:?} {cause}"),
            );
        }
    }
}

#[test]
fn an_unquoted_separator_is_refused_even_when_it_pushes_out_an_empty_cell() {
    assert_refused(plain("A,x,1,200"), "line 2, column 4: the header has only 3 columns");
    assert_refused(
        "sku,location,quantity,note\nA,x,5,\nB,x,1,200,",
        "line 3, column 5: the header has only 4",
    );
    assert_refused(
        SHOPIFY_BY_ROW.replacen("\"Mug, enamel\"", "Mug, enamel", 1),
        "line 2, column 20",
    );
    assert_eq!(counts(&file(&plain("A,x,5,\nB,x,6"))), ["A@x=5", "B@x=6"]);
}

#[test]
fn an_open_quote_does_not_swallow_the_rows_after_it() {
    for rows in ["\"A,x,1\nB,x,2", "\"A,x,1\n\"B\",x,2", "\"A,x,1\n\"B,x,2"] {
        assert_refused(plain(rows), "line 2, column 1: a quote opens this cell");
    }
    assert_eq!(counts(&file(&plain("12\" print,x,1"))), ["12\" print@x=1"]);
}

#[test]
fn an_endless_row_is_refused_before_it_fills_memory() {
    let error = read(plain("\"").as_bytes().chain(repeat(b'a')), None).unwrap_err();
    assert!(error.to_string().starts_with("line 2, column 1: the row is longer"), "{error}");
}

#[test]
fn text_in_another_encoding_is_refused() {
    assert_refused(
        b"sku,location,quantity\nA,Caf\xe9,1",
        "line 2, column 2: the text is not UTF-8",
    );
    assert_refused(b"Handle,SKU,x,Caf\xe9\na,A,1,2", "line 1, column 4: the text is not UTF-8");
    let utf16: Vec<_> =
        format!("\u{feff}{PLAIN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_refused(utf16, "line 1, column 1: the text is not UTF-8");
}

#[test]
fn a_damaged_name_is_refused_and_shown_as_text() {
    assert_refused(
        plain("A\x1b[2J,x,1"),
        "line 2, column 1: \"A\\u{1b}[2J\" holds a control character",
    );
    assert_refused(
        plain("5.01235E+12,x,1"),
        "line 2, column 1: \"5.01235E+12\" is a SKU that a spreadsheet",
    );
    assert_refused(plain("A\u{a0}1,x,1"), "line 2, column 1: \"A\\u{a0}1\" holds a no-break space");
    assert_refused(plain("A,,1"), "line 2, column 2: the location is blank");
    let long = "x".repeat(256);
    assert_refused(
        plain(&format!("A,{long},1")),
        &format!("line 2, column 2: \"{}…\" is longer", &long[..40]),
    );
}

#[test]
fn a_file_without_a_usable_header_or_count_is_refused() {
    assert_refused(" \r\n", "the file is empty");
    assert_refused("A,x,1", "no header row was found");
    assert_refused(
        "sku,location,price\nA,x,1",
        "line 1, column 4: the header has no column of counts",
    );
    assert_refused(
        "sku,location,Qty,Stock\nA,x,1,2",
        "line 1, column 4: \"Qty\" and \"Stock\" could both be",
    );
    assert_refused(plain("A,x,"), "every row is skipped; the first is line 2");
}

#[test]
fn the_first_twenty_faults_are_listed_and_the_rest_counted() {
    let message =
        read(plain(&"A,x,?\nB,x,1,2\n".repeat(15)).as_bytes(), None).unwrap_err().to_string();
    let lines: Vec<_> = message.lines().collect();
    assert!((0..20).all(|n| lines[n].starts_with(&format!("line {},", n + 2))), "{message}");
    assert_eq!(lines[20..], ["and 10 more"]);
}

#[test]
fn damage_that_looks_like_something_harmless_is_still_refused() {
    for sku in ["5,01235E+12", "5.01235e+12"] {
        assert_refused(format!("sku;location;quantity\n{sku};x;1"), "line 2, column 1");
    }
    assert_refused("sku,location,quantity,note\nB,x,1,200,", "line 2, column 5");
    assert_refused("Handle,SKU,East,West\nmug,A,1,#REF!", "line 2, column 4");
    assert!(read(plain("A,x,1\nA,x,2").as_bytes(), None).is_err());
}
