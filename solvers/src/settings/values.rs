//! The types that settings have.

use super::{Given, Kind};
use astragal_files::{Headings, parse_count};
use astragal_gpu_runtime::Precision;
use ndarray::ArrayD;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The type of one setting.
pub(crate) trait Setting: Sized {
    const IS_LIST: bool = false;

    fn kind() -> Kind {
        Kind::Text
    }

    /// From the text of a flag. The error says what is wrong with it.
    fn parse(text: &str) -> Result<Self, String>;

    fn json(&self) -> Value;

    /// The error has the text that is to blame, and what is wrong with it.
    fn from_given(given: &Given) -> Result<Self, (String, String)> {
        let text = given.text(",");
        Self::parse(&text).map_err(|problem| (text, problem))
    }

    /// The value of a setting that is not given and has no default.
    fn absent() -> Option<Self> {
        None
    }

    /// The value in a message.
    fn text(&self) -> String {
        Given::Value(self.json()).text(",")
    }
}

/// Makes an enum a setting. A variant goes by its name in lower case with hyphens, or else by the name that follows it.
/// With `enum` in front, this also declares the enum.
macro_rules! choices {
    ($vis:vis enum $type:ident { $($(#[doc = $doc:literal])* $variant:ident),* $(,)? }) => {
        #[derive(Debug, Clone, Copy, PartialEq)]
        $vis enum $type { $($(#[doc = $doc])* $variant),* }
        choices!($type { $($(#[doc = $doc])* $variant),* });
    };
    ($type:ty { $($(#[doc = $doc:literal])* $variant:ident $(= $name:literal)?),* $(,)? }) => {
        const _: () = {
            use $crate::settings::{Setting, choose, kebab};
            const ALL: &[($type, &str, &str)] =
                &[$((<$type>::$variant, [$($name,)? stringify!($variant)][0], concat!($($doc),*))),*];

            impl Setting for $type {
                fn kind() -> $crate::Kind {
                    $crate::Kind::Choice(ALL.iter().map(|it| (kebab(it.1), it.2.trim())).collect())
                }

                fn parse(text: &str) -> Result<Self, String> {
                    Ok(ALL[choose(text, ALL.iter().map(|it| kebab(it.1)).collect())?].0)
                }

                fn json(&self) -> serde_json::Value {
                    ALL.iter().find(|it| it.0 == *self).map(|it| kebab(it.1)).into()
                }
            }
        };
    };
}

/// `DownAndOut` as `down-and-out`.
pub(crate) fn kebab(name: &str) -> String {
    let words =
        name.chars().flat_map(|c| c.is_uppercase().then_some('-').into_iter().chain(c.to_lowercase()));
    words.skip_while(|&c| c == '-').collect()
}

/// The place of a text among names. Case, hyphens and the s of a plural do not count.
pub(crate) fn choose(text: &str, names: Vec<String>) -> Result<usize, String> {
    let plain = |name: &str| name.to_lowercase().replace(['-', '_'], "").trim_end_matches('s').to_owned();
    let place = names.iter().position(|name| plain(name) == plain(text));
    place.ok_or_else(|| format!("possible values: {}", names.join(", ")))
}

choices!(Precision { F32, F64 });

/// Makes a type a setting of a kind, with its parser and its JSON.
macro_rules! setting {
    ($type:ty, $kind:ident, |$text:ident| $parse:expr, |$value:ident| $json:expr) => {
        impl $crate::settings::Setting for $type {
            fn kind() -> $crate::Kind {
                $crate::Kind::$kind
            }

            fn parse($text: &str) -> Result<Self, String> {
                $parse
            }

            fn json(&self) -> serde_json::Value {
                let $value = self;
                $json
            }
        }
    };
}

/// A count may be written as `1e8` or `2^20`.
fn count<T: TryFrom<u64>>(text: &str) -> Result<T, String> {
    let power = text.strip_prefix("2^").and_then(|exponent| 1u64.checked_shl(exponent.parse().ok()?));
    power.map_or_else(|| parse_count(text), Ok)?.try_into().map_err(|_| "it is too large".into())
}

setting!(u32, Count, |text| count(text), |value| json!(value));
setting!(u64, Count, |text| count(text), |value| json!(value));
setting!(usize, Count, |text| count(text), |value| json!(value));
setting!(f64, Number, |text| text.trim().parse().map_err(|_| "it is not a number".into()), |value| {
    crate::text::number_json(*value)
});
setting!(String, Text, |text| Ok(text.to_owned()), |value| json!(value));

impl Setting for bool {
    fn kind() -> Kind {
        Kind::Switch
    }

    fn parse(text: &str) -> Result<Self, String> {
        text.parse().or_else(|_| Ok(choose(text, vec!["yes".into(), "no".into()])? == 0))
    }

    fn json(&self) -> Value {
        json!(self)
    }

    fn absent() -> Option<Self> {
        Some(false)
    }
}

impl Setting for PathBuf {
    fn kind() -> Kind {
        Kind::Path
    }

    fn parse(text: &str) -> Result<Self, String> {
        Ok(text.into())
    }

    fn json(&self) -> Value {
        json!(self.to_string_lossy())
    }

    fn from_given(given: &Given) -> Result<Self, (String, String)> {
        let path = match given {
            Given::Path(path) => path.clone(),
            Given::Value(Value::String(text)) => text.into(),
            _ => return Err((given.text(","), "expected a path".into())),
        };
        if path.as_os_str().is_empty() { Err((String::new(), "the path is empty".into())) } else { Ok(path) }
    }
}

/// A file, or an array in its place.
#[derive(Clone)]
pub(crate) struct Input {
    /// The file, or what messages call the array.
    pub path: PathBuf,
    pub array: Option<Arc<(ArrayD<f64>, Headings)>>,
}

impl PartialEq for Input {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path
            && self.array.as_ref().map(Arc::as_ptr) == other.array.as_ref().map(Arc::as_ptr)
    }
}

impl std::ops::Deref for Input {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.path
    }
}

impl Setting for Input {
    fn kind() -> Kind {
        Kind::Data
    }

    fn parse(text: &str) -> Result<Self, String> {
        Ok(Self { path: text.into(), array: None })
    }

    fn json(&self) -> Value {
        self.path.json()
    }

    fn from_given(given: &Given) -> Result<Self, (String, String)> {
        Ok(match given {
            Given::Array(name, array) => Self { path: name.into(), array: Some(array.clone()) },
            _ => Self { path: PathBuf::from_given(given)?, array: None },
        })
    }
}

impl<T: Setting> Setting for Option<T> {
    fn kind() -> Kind {
        if T::kind() == Kind::Switch { Kind::Answer } else { T::kind() }
    }

    fn parse(text: &str) -> Result<Self, String> {
        T::parse(text).map(Some)
    }

    fn json(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::json)
    }

    fn from_given(given: &Given) -> Result<Self, (String, String)> {
        T::from_given(given).map(Some)
    }

    fn absent() -> Option<Self> {
        Some(None)
    }
}

impl<T: Setting> Setting for Vec<T> {
    const IS_LIST: bool = true;

    fn kind() -> Kind {
        T::kind()
    }

    fn parse(text: &str) -> Result<Self, String> {
        text.split(',').map(T::parse).collect()
    }

    fn json(&self) -> Value {
        self.iter().map(T::json).collect()
    }

    fn from_given(given: &Given) -> Result<Self, (String, String)> {
        given.items().into_iter().map(|text| T::parse(&text).map_err(|problem| (text, problem))).collect()
    }

    fn absent() -> Option<Self> {
        Some(Vec::new())
    }
}
