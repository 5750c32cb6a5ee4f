use std::fmt;

/// A revision of the protocol. Newer ones compare greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Version {
    /// The first revision.
    V2024_11_05,
    /// Brought Streamable HTTP, and the only revision with batches.
    V2025_03_26,
    /// Brought structured output and elicitation.
    V2025_06_18,
    /// The last revision with `initialize`.
    V2025_11_25,
    /// The first revision without a handshake or sessions.
    V2026_07_28,
}

impl Version {
    /// Every revision that this library speaks, newest first.
    pub const ALL: [Self; 5] =
        [Self::V2026_07_28, Self::V2025_11_25, Self::V2025_06_18, Self::V2025_03_26, Self::V2024_11_05];
    /// The newest revision.
    pub const NEWEST: Self = Self::V2026_07_28;
    /// The newest revision that uses `initialize`.
    pub const NEWEST_LEGACY: Self = Self::V2025_11_25;

    /// The revision with this name, if it is one that this library speaks.
    pub fn parse(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|version| version.as_str() == name)
    }

    /// The name on the wire.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::V2024_11_05 => "2024-11-05",
            Self::V2025_03_26 => "2025-03-26",
            Self::V2025_06_18 => "2025-06-18",
            Self::V2025_11_25 => "2025-11-25",
            Self::V2026_07_28 => "2026-07-28",
        }
    }

    /// Whether each request stands alone, with no `initialize` before it.
    pub fn is_modern(self) -> bool {
        self > Self::NEWEST_LEGACY
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.as_str())
    }
}

/// How MCP travels over HTTP. Real peers agree on any legacy [`Version`] over either older generation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Generation {
    /// Since 2026-07-28: each request carries its version and capabilities, and there is no session.
    Modern,
    /// Streamable HTTP from 2025-03-26 to 2025-11-25: `initialize`, sessions, a GET stream and resumption.
    Legacy,
    /// From 2024-11-05: one GET stream carries every answer, and names the URL that messages are posted to.
    HttpSse,
}

impl fmt::Display for Generation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Modern => "stateless HTTP",
            Self::Legacy => "Streamable HTTP",
            Self::HttpSse => "HTTP+SSE",
        })
    }
}
