//! The README's commands, as they stand there.

use tokio::process::Command;

use crate::support::*;

#[tokio::test]
async fn the_readme_sells_two_mugs_and_gives_one_back() {
    let server = Server::start(&[]).await;
    let readme = include_str!("../../../../README.md");
    let block = readme.split("```").find(|block| block.contains("grpcurl -plaintext")).unwrap();
    let script = block.trim_start_matches("sh").replace("127.0.0.1:50051", &server.address);

    let output = in_time("the commands end", Command::new("sh").args(["-ec", &script]).output())
        .await
        .unwrap();

    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(server.shop(1).stock("MUG").await, (3, 0, 3));
    assert_eq!(server.shop(1).state("cart-2").await, ReservationState::Released);
}
