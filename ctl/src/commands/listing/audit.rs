//! `termctl audit`.

use clap::Args;
use termd_proto::v1::ListAuditRequest;

use crate::args::Scope;
use crate::client::Client;
use crate::failure::Result;
use crate::render::interventions;

#[derive(Args)]
pub struct Audit {
    #[command(flatten)]
    scope: Scope,
}

impl Audit {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let pages = pages!(
            client,
            threads.list_audit(|page| ListAuditRequest { caller: client.who(), scope: self.scope.message(), page })
        );
        let entries: Vec<_> = pages.into_iter().flat_map(|page| page.entries).collect();
        client.show_as("entries", &entries, || interventions::audit("", &entries))
    }
}
