//! Brings a hold's two copies together. MySQL's is right, unless it is owed an answer.

use std::collections::HashMap;

use futures::future::join_all;
use stockhold_core::{Reservation, ShopId, State};

use crate::redis::Record;
use crate::units;
use crate::{Bridge, Result};

/// One reservation id in both stores. Redis was read first.
pub struct Pair {
    pub id: String,
    pub record: Record,
    pub stored: Option<Reservation>,
}

impl Pair {
    pub fn agrees(&self) -> bool {
        let Self { record, stored, .. } = self;
        let outline = |it: &Reservation| (it.due_at, it.contents.version);
        !record.owed
            && record.units == units::in_state(stored.as_ref(), State::Held)
            && (record.units.is_empty()
                || record.view.as_ref().map(outline) == stored.as_ref().map(outline))
    }
}

impl Bridge {
    pub(crate) async fn stored(&self, shop: ShopId, id: &str) -> Result<Option<Reservation>> {
        Ok(self.store.get_reservations(shop, &[id.to_owned()]).await?.pop())
    }

    pub(crate) async fn pairs(&self, shop: ShopId, ids: &[String]) -> Result<Vec<Pair>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let records = self.redis.look(shop, ids).await?;
        let stored = self.store.get_reservations(shop, ids).await?;
        let mut stored: HashMap<_, _> = stored.into_iter().map(|it| (it.id.clone(), it)).collect();
        let pair =
            |(id, record): (&String, _)| Pair { id: id.clone(), record, stored: stored.remove(id) };
        Ok(ids.iter().zip(records).map(pair).collect())
    }

    pub(crate) async fn mend(&self, shop: ShopId, pairs: Vec<Pair>) -> Result<()> {
        let (owed, others): (Vec<_>, Vec<_>) = pairs.into_iter().partition(|it| it.record.owed);
        self.pay_all(shop, owed).await?;
        let copies =
            others.iter().map(|it| self.redis.mend((shop, &it.id), &it.record, it.stored.as_ref()));
        join_all(copies).await.into_iter().collect()
    }
}
