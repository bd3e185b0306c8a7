//! A lease that lasts as long as this value, across daemon restarts.

use termd_proto::v1::{HoldLeaseRequest, Holder};
use tonic::Status;

use crate::client::{Client, Retry};
use crate::failure::Result;

pub struct Lease {
    id: String,
    holder: tokio::task::JoinHandle<Result<()>>,
}

impl Lease {
    pub async fn take(client: &'static Client) -> Result<Self> {
        let (mut stream, id) = loop {
            let mut stream = call!(client, Repeat, daemon.hold_lease(HoldLeaseRequest::default()))?;
            match stream.message().await {
                Ok(Some(lease)) => break (stream, lease.lease_id),
                lost => client.recover(loss(lost), Retry::Repeat).await?,
            }
        };
        let request = HoldLeaseRequest { lease_id: Some(id.clone()) };
        let holder = tokio::spawn(async move {
            loop {
                if let lost @ (Ok(None) | Err(_)) = stream.message().await {
                    client.recover(loss(lost), Retry::Patient).await?;
                    stream = call!(client, Patient, daemon.hold_lease(request.clone()))?;
                }
            }
        });
        Ok(Self { id, holder })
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

/// Why a stream that should have gone on did not.
pub fn loss<T>(result: Result<T, Status>) -> Status {
    result.err().unwrap_or_else(|| Status::unavailable("the stream ended"))
}
