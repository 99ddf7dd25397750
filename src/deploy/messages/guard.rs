//! The condition under which an error is raised: all of its clauses hold, and in each at least one atom.

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Test {
    /// True or false as Python sees it.
    On,
    Off,
    /// Other than `None`, or `None`.
    Set,
    Unset,
    In,
    NotIn,
    Has,
    Lacks,
    #[strum(serialize = "<")]
    Below,
    #[strum(serialize = "<=")]
    AtMost,
    #[strum(serialize = ">")]
    Above,
    #[strum(serialize = ">=")]
    AtLeast,
    #[strum(serialize = "=")]
    Equal,
    #[strum(serialize = "!=")]
    Unequal,
    NotDividing,
    NotMultiple,
    /// It is read, in a way that the generator does not follow.
    Tested,
    /// It picked the code that raises the error.
    Chosen,
}

impl Test {
    /// The same comparison with its sides swapped.
    pub fn mirrored(self) -> Option<Self> {
        Some(match self {
            Self::Below => Self::Above,
            Self::AtMost => Self::AtLeast,
            Self::Above => Self::Below,
            Self::AtLeast => Self::AtMost,
            Self::NotDividing => Self::NotMultiple,
            Self::NotMultiple => Self::NotDividing,
            Self::Equal | Self::Unequal => self,
            _ => return None,
        })
    }
}

/// A test of one setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Atom {
    pub setting: &'static str,
    /// That of a JSON key, which the settings table lacks.
    pub default: Option<&'static str>,
    pub test: Test,
    /// Values between commas, a number, another setting, `$2` for the message's second value, or `?`.
    pub operand: &'static str,
}

impl Atom {
    fn parse(text: &'static str) -> Option<Self> {
        let mut words = text.split(' ');
        let name = words.next()?;
        let with_default = name.strip_suffix(')').and_then(|name| name.split_once('('));
        let (setting, default) = with_default.map_or((name, None), |(name, default)| (name, Some(default)));
        Some(Self { setting, default, test: words.next()?.parse().ok()?, operand: words.next().unwrap_or_default() })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Clause {
    pub atoms: Vec<Atom>,
    /// It can also hold for a reason that is no setting, such as the model or the GPU.
    pub has_other_reason: bool,
    /// It is part of the test just before the `raise`. The others only lead there.
    pub is_nearest: bool,
    /// The message speaks of it.
    pub is_named: bool,
}

impl Clause {
    pub(super) fn parse(text: &'static str) -> Self {
        let (marks, text) = text.split_at(text.find(|c| c != '^' && c != '*').unwrap_or_default());
        let atoms: Vec<_> = text.split(" | ").filter_map(Atom::parse).collect();
        let has_other_reason = atoms.len() < text.split(" | ").count();
        Self { atoms, has_other_reason, is_nearest: !marks.contains('^'), is_named: marks.contains('*') }
    }

    /// Its only atom, which must therefore have held.
    pub fn sole_atom(&self) -> Option<&Atom> {
        self.atoms.first().filter(|_| self.atoms.len() == 1 && !self.has_other_reason)
    }
}
