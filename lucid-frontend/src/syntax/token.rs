//! The words and symbols of the language.

use dmf_core::value::Span;

use crate::core::Primitive;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Name,
    /// Anything that starts like a number. The parser decodes it.
    Number,
    /// Anything that starts with a quote. The parser decodes it.
    String,
    /// A backslash and a word, such as `\union`.
    ContextOperator,
    Where,
    End,
    Dimension,
    If,
    Then,
    ElseIf,
    Else,
    Fi,
    Fby,
    Wvr,
    Asa,
    Upon,
    Or,
    And,
    Not,
    First,
    Next,
    Prev,
    IsEod,
    IsError,
    True,
    False,
    Eod,
    StarStar,
    EqualEqual,
    NotEqual,
    LessEqual,
    GreaterEqual,
    OpenParen,
    CloseParen,
    OpenBracket,
    CloseBracket,
    OpenBrace,
    CloseBrace,
    Comma,
    Semicolon,
    Colon,
    Dot,
    Hash,
    At,
    Equal,
    Less,
    Greater,
    Plus,
    Minus,
    Star,
    Slash,
    Percent,
    /// This and the kinds down to [`Self::OpenConstant`] are pLucid's alone.
    Constant,
    Infix(Primitive),
    Prefix(Primitive),
    AtTime,
    Case,
    Of,
    Cond,
    Default,
    Is,
    Current,
    Error,
    OpenList,
    CloseList,
    /// A list constant that is never closed, with all the text after it.
    OpenConstant,
    /// The `/*` of a comment that is never closed.
    OpenComment,
    /// A character that the language does not use.
    Unknown,
    EndOfText,
}

impl Kind {
    pub fn keyword(word: &str) -> Option<Self> {
        Some(match word {
            "where" => Self::Where,
            "end" => Self::End,
            "dimension" => Self::Dimension,
            "if" => Self::If,
            "then" => Self::Then,
            "elseif" => Self::ElseIf,
            "else" => Self::Else,
            "fi" => Self::Fi,
            "fby" => Self::Fby,
            "wvr" | "whenever" => Self::Wvr,
            "asa" => Self::Asa,
            "upon" => Self::Upon,
            "or" => Self::Or,
            "and" => Self::And,
            "not" => Self::Not,
            "first" => Self::First,
            "next" => Self::Next,
            "prev" => Self::Prev,
            "iseod" => Self::IsEod,
            "iserror" => Self::IsError,
            "true" => Self::True,
            "false" => Self::False,
            "eod" => Self::Eod,
            _ => return None,
        })
    }

    pub fn symbol(text: &str) -> Option<Self> {
        Some(match text {
            "**" => Self::StarStar,
            "==" => Self::EqualEqual,
            "!=" => Self::NotEqual,
            "<=" => Self::LessEqual,
            ">=" => Self::GreaterEqual,
            "&&" => Self::And,
            "||" => Self::Or,
            "(" => Self::OpenParen,
            ")" => Self::CloseParen,
            "[" => Self::OpenBracket,
            "]" => Self::CloseBracket,
            "{" => Self::OpenBrace,
            "}" => Self::CloseBrace,
            "," => Self::Comma,
            ";" => Self::Semicolon,
            ":" => Self::Colon,
            "." => Self::Dot,
            "#" => Self::Hash,
            "@" => Self::At,
            "=" => Self::Equal,
            "<" => Self::Less,
            ">" => Self::Greater,
            "+" => Self::Plus,
            "-" => Self::Minus,
            "*" => Self::Star,
            "/" => Self::Slash,
            "%" => Self::Percent,
            "!" => Self::Not,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token {
    pub kind: Kind,
    pub span: Span,
}

impl Token {
    pub fn text(self, source: &str) -> &str {
        super::text(source, self.span)
    }
}
