//! Text as numbers, names and symbols.

use super::Mistake;

pub(super) const KEYWORDS: [&str; 3] = ["and", "or", "not"];

/// Each spelling and the symbol that it stands for, the longer ones first. The last are what typeset text has.
#[rustfmt::skip]
const SYMBOLS: [(&str, &str); 27] = [
    ("**", "^"), ("<=", "<="), (">=", ">="), ("==", "=="), ("!=", "!="), ("&&", "and"), ("||", "or"), ("!", "not"),
    ("+", "+"), ("-", "-"), ("*", "*"), ("/", "/"), ("^", "^"), ("<", "<"), (">", ">"),
    ("(", "("), (")", ")"), ("[", "["), ("]", "]"), (",", ","),
    ("−", "-"), ("×", "*"), ("·", "*"), ("÷", "/"), ("≤", "<="), ("≥", ">="), ("≠", "!="),
];

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Token {
    Number(f64),
    Name(String),
    Symbol(&'static str),
    End,
}

pub(super) fn starts_name(c: char) -> bool {
    c.is_alphabetic() || c == '_'
}

pub(super) fn continues_name(c: char) -> bool {
    starts_name(c) || c.is_ascii_digit()
}

/// Each token with its place, and last the end.
pub(super) fn split(text: &[char]) -> Result<Vec<(Token, usize)>, Mistake> {
    let (mut tokens, mut place) = (Vec::new(), 0);
    while let rest @ [first, ..] = &text[place..] {
        let (token, length) = match *first {
            c if c.is_whitespace() => {
                place += 1;
                continue;
            }
            c if starts_name(c) => name(rest),
            c if c.is_ascii_digit() || c == '.' => {
                number(rest).or_else(|problem| Mistake::at(place, problem))?
            }
            _ => symbol(rest).or_else(|problem| Mistake::at(place, problem))?,
        };
        tokens.push((token, place));
        place += length;
    }
    tokens.push((Token::End, place));
    Ok(tokens)
}

fn name(text: &[char]) -> (Token, usize) {
    let name: String = text.iter().take_while(|&&c| continues_name(c)).collect();
    let length = name.chars().count();
    (KEYWORDS.into_iter().find(|&keyword| keyword == name).map_or(Token::Name(name), Token::Symbol), length)
}

fn number(text: &[char]) -> Result<(Token, usize), String> {
    let digits =
        |from: usize| from + text[from..].iter().take_while(|c| matches!(c, '0'..='9' | '.')).count();
    let mantissa = digits(0);
    let length = match text[mantissa..] {
        ['e' | 'E', '0'..='9', ..] => digits(mantissa + 1),
        ['e' | 'E', '+' | '-', '0'..='9', ..] => digits(mantissa + 2),
        _ => mantissa,
    };
    let written: String = text[..length].iter().collect();
    match written.parse::<f64>() {
        Ok(value) if value.is_finite() => Ok((Token::Number(value), length)),
        Ok(_) => Err("this number is too large".into()),
        Err(_) => Err("this is not a number".into()),
    }
}

fn symbol(text: &[char]) -> Result<(Token, usize), String> {
    let matches =
        |(spelling, _): &(&str, _)| spelling.chars().enumerate().all(|(i, c)| text.get(i) == Some(&c));
    match (SYMBOLS.into_iter().find(matches), text[0]) {
        (Some((spelling, symbol)), _) => Ok((Token::Symbol(symbol), spelling.chars().count())),
        (None, '=') => Err("a comparison is written ==".into()),
        (None, '%') => Err("a remainder is written mod(a, b)".into()),
        (None, '|') => Err("a magnitude is written abs(x)".into()),
        (None, '²' | '³') => Err("a power is written with ^".into()),
        (None, other) => Err(format!("{other:?} has no meaning here")),
    }
}
