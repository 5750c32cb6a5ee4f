//! Follows the cursors of a listing.

use std::collections::BTreeSet;

use super::{Error, ErrorKind, Outcome};
use crate::jsonrpc::Object;

/// Follows the cursors of one listing, and refuses a loop or a listing without end.
#[derive(Debug)]
pub struct Pager {
    max_pages: usize,
    seen: BTreeSet<String>,
    followed_empty: bool,
}

/// What a page turned out to be.
#[derive(Debug, PartialEq, Eq)]
pub enum Page {
    /// Not the last. Ask for the next with these parameters.
    More(Object),
    /// The last.
    Last,
    /// The first, once more: drop it, and stop. An empty cursor is as valid as any other, but some servers
    /// mean by it that there is no more.
    Again,
}

impl Pager {
    /// A pager for at most `max_pages` pages.
    pub fn new(max_pages: usize) -> Self {
        Self { max_pages, seen: BTreeSet::new(), followed_empty: false }
    }

    /// Reads the cursor of the page that has just come.
    pub fn turn(&mut self, page: &Object) -> Result<Page, Error> {
        let Some(cursor) = page.text("nextCursor") else { return Ok(Page::Last) };
        let problem = match self.seen.insert(cursor.to_string()) {
            false if self.followed_empty => return Ok(Page::Again),
            false => "its cursors go round in a loop".to_owned(),
            true if self.seen.len() >= self.max_pages => {
                format!("the listing has more than {} pages (max_pages)", self.max_pages)
            }
            true => {
                self.followed_empty = cursor.is_empty();
                return Ok(Page::More(Object::builder().text("cursor", &cursor).finish()));
            }
        };
        Err(Error::new(ErrorKind::BadResult { problem, result: page.as_json().clone() }, Outcome::Answered))
    }
}
