//! Reads paged lists to their end.

use stockhold_proto::v1::*;

use super::{Rpc, Shop, level_key};

/// A request whose answer comes in pages.
pub trait Paged: Rpc + Clone {
    type Item;
    fn at(self, page_token: String) -> Self;
    /// A page's items and its `next_page_token`.
    fn open(page: Self::Answer) -> (Vec<Self::Item>, String);
}

macro_rules! paged {
    ($($request:ty => $field:ident: $item:ty;)*) => {$(
        impl Paged for $request {
            type Item = $item;
            fn at(self, page_token: String) -> Self {
                Self { page_token, ..self }
            }
            fn open(page: Self::Answer) -> (Vec<$item>, String) {
                (page.$field, page.next_page_token)
            }
        }
    )*};
}

paged! {
    ListReservationsRequest => reservations: Reservation;
    GetStockRequest => levels: StockLevel;
    ListStockRequest => levels: StockLevel;
    ListLocationsRequest => locations: Location;
    ListMovementsRequest => movements: Movement;
}

impl Shop {
    pub async fn pages<R: Paged>(&self, request: R) -> tonic::Result<Vec<Vec<R::Item>>> {
        let (mut pages, mut token) = (vec![], String::new());
        loop {
            let (items, next) = R::open(self.send(request.clone().at(token.clone())).await?);
            pages.push(items);
            if next.is_empty() {
                return Ok(pages);
            }
            assert_ne!(next, token, "the list does not advance");
            token = next;
        }
    }

    /// The items of all pages.
    pub async fn list<R: Paged>(&self, request: R) -> tonic::Result<Vec<R::Item>> {
        Ok(self.pages(request).await?.into_iter().flatten().collect())
    }

    /// A level's whole history.
    pub async fn movements(&self, level: &str) -> Vec<Movement> {
        self.list(history_of(level)).await.unwrap()
    }
}

pub fn history_of(level: &str) -> ListMovementsRequest {
    let (sku, location) = level_key(level);
    ListMovementsRequest { sku, location, ..Default::default() }
}
