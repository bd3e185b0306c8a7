//! What is known of a workspace's folder.

use crate::OsText;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Checkout {
    /// The main checkout of the repository that it is in. That is remembered after the folder has gone.
    pub repo: Option<OsText>,
    pub branch: Option<String>,
    pub is_deleted: bool,
}
