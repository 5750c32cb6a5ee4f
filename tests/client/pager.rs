//! Following a listing's cursors.

use mcp_sansio::client::{Page, Pager};

use crate::rig::*;

#[test]
fn a_listing_ends_at_its_last_page_a_loop_or_the_limit() {
    let cases: [(&[&str], Option<&str>, &str); 6] = [
        (&[], None, "Last"),
        (&["a", ""], None, "Last"),
        (&["a", "b"], Some("c"), "more than 3 pages"),
        (&["a", "b"], Some("a"), "loop"),
        (&[""], Some(""), "Again"),
        (&["a", ""], Some("a"), "Again"),
    ];
    for (followed, last, naming) in cases {
        let mut pager = Pager::new(3);
        for cursor in followed {
            let next = pager.turn(&object(json!({ "nextCursor": cursor }))).unwrap();
            assert_eq!(next, Page::More(object(json!({ "cursor": cursor }))));
        }
        let end = format!("{:?}", pager.turn(&object(json!({ "nextCursor": last }))));
        assert!(end.contains(naming), "{followed:?}: {end}");
    }
}
