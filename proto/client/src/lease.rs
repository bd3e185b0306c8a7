//! A lease that lasts as long as this value, across daemon restarts.

use std::time::Duration;

use termd_proto::Error;
use termd_proto::v1::{HoldLeaseRequest, HoldLeaseResponse, Holder};
use tokio::sync::mpsc;

use crate::{Client, Result, Retry, stream};

/// If the first grant takes longer, the daemon may have been stopped meanwhile, and is started again.
const FIRST_GRANT_TIMEOUT: Duration = Duration::from_millis(250);

pub struct Lease {
    id: String,
    holder: tokio::task::JoinHandle<Result<()>>,
}

impl Lease {
    pub async fn take(client: &'static Client) -> Result<Self> {
        let (granted, mut grants) = mpsc::channel(1);
        let holder = tokio::spawn(async move {
            stream!(
                client,
                Retry::AwaitDaemon,
                daemon.hold_lease(HoldLeaseRequest::default()),
                |request, grant: HoldLeaseResponse| {
                    request.lease_id = Some(grant.lease_id.clone());
                    let _ = granted.try_send(grant.lease_id);
                }
            )
        });
        let mut lease = Self { id: String::new(), holder };
        loop {
            match tokio::time::timeout(FIRST_GRANT_TIMEOUT, grants.recv()).await {
                Ok(Some(id)) => {
                    lease.id = id;
                    return Ok(lease);
                }
                Ok(None) => break,
                Err(_) => {
                    client.connect().await?;
                }
            }
        }
        let ungranted = Error::failed("the daemon granted no lease").hint("run this again");
        Err((&mut lease.holder).await.ok().and_then(Result::err).unwrap_or(ungranted.into()))
    }

    pub fn holder(&self) -> Option<Holder> {
        Some(Holder { lease_id: Some(self.id.clone()), pid: None })
    }

    pub fn has_ended(&self) -> bool {
        self.holder.is_finished()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.holder.abort();
    }
}
