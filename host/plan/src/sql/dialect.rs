//! What `sqlparser` must be told of Flink's SQL: backquotes, the argument `TABLE t`, lists in `CASE`, and some types.

use sqlparser::ast::helpers::attached_token::AttachedToken;
use sqlparser::ast::{
    ArrayElemTypeDef, CaseWhen, DataType, Expr, Ident, MapBracketKind, StructBracketKind,
    StructField, TimezoneInfo,
};
use sqlparser::dialect::Dialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

pub(super) type Parsed<T> = Result<T, ParserError>;

#[derive(Debug)]
pub(super) struct Flink;

impl Dialect for Flink {
    fn is_identifier_start(&self, first: char) -> bool {
        first.is_alphabetic() || first == '_'
    }

    fn is_identifier_part(&self, part: char) -> bool {
        part.is_alphanumeric() || matches!(part, '_' | '$')
    }

    fn is_delimited_identifier_start(&self, quote: char) -> bool {
        quote == '`'
    }

    fn supports_filter_during_aggregation(&self) -> bool {
        true
    }

    fn allow_extract_custom(&self) -> bool {
        true
    }

    /// `TABLE t PARTITION BY a` becomes a prefixed tuple of `t` and `a`.
    fn parse_prefix(&self, parser: &mut Parser) -> Option<Parsed<Expr>> {
        let [first, second] = parser.peek_tokens_ref();
        let is_table = is_word(&first.token, "TABLE")
            && match &second.token {
                Token::Word(word) => !matches!(word.keyword, Keyword::FROM | Keyword::AS),
                other => *other == Token::LParen,
            };
        let is_simple_case = is_word(&first.token, "CASE") && !is_word(&second.token, "WHEN");
        match (is_table, is_simple_case) {
            (true, _) => Some(table_argument(parser)),
            (_, true) => Some(simple_case(parser)),
            _ => None,
        }
    }

    fn parse_data_type(&self, parser: &mut Parser) -> Option<Parsed<DataType>> {
        let [first, second] = parser.peek_tokens();
        let read = match second {
            Token::Lt if is_word(&first, "ARRAY") => array,
            Token::Lt if is_word(&first, "MAP") => map,
            Token::Lt | Token::LParen if is_word(&first, "ROW") => row,
            _ if is_word(&first, "TIMESTAMP") || is_word(&first, "TIMESTAMP_LTZ") => timestamp,
            _ => return None,
        };
        parser.advance_token();
        Some(read(parser))
    }
}

pub(super) fn is_word(token: &Token, wanted: &str) -> bool {
    matches!(token, Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(wanted))
}

/// Takes all of `words` if they come next, whether or not `sqlparser` has them as keywords.
pub(super) fn take(parser: &mut Parser, words: &str) -> bool {
    let is_next = words
        .split(' ')
        .enumerate()
        .all(|(index, word)| is_word(&parser.peek_nth_token_ref(index).token, word));
    words.split(' ').filter(|_| is_next).for_each(|_| parser.advance_token());
    is_next
}

pub(super) fn expect(parser: &mut Parser, words: &str) -> Parsed<()> {
    if take(parser, words) { Ok(()) } else { parser.expected_ref(words, parser.peek_token_ref()) }
}

fn table_argument(parser: &mut Parser) -> Parsed<Expr> {
    let prefix = Ident::with_span(parser.next_token().span, "TABLE");
    let mut parts = vec![parser.parse_expr()?];
    if take(parser, "PARTITION BY") {
        match parser.parse_expr()? {
            Expr::Tuple(keys) => parts.extend(keys),
            key => parts.push(key),
        }
        while let [Token::Comma, Token::Word(_), Token::Comma] = parser.peek_tokens() {
            parser.advance_token();
            parts.push(parser.parse_expr()?);
        }
    }
    Ok(Expr::Prefixed { prefix, value: Box::new(Expr::Tuple(parts)) })
}

/// Each `WHEN` takes a list, and becomes a tuple.
fn simple_case(parser: &mut Parser) -> Parsed<Expr> {
    let case_token = AttachedToken(parser.next_token());
    let (operand, mut conditions) = (Some(parser.parse_expr()?.into()), Vec::new());
    expect(parser, "WHEN")?;
    while conditions.is_empty() || take(parser, "WHEN") {
        let condition = Expr::Tuple(parser.parse_comma_separated(Parser::parse_expr)?);
        expect(parser, "THEN")?;
        conditions.push(CaseWhen { condition, result: parser.parse_expr()? });
    }
    let else_result = take(parser, "ELSE").then(|| parser.parse_expr()).transpose()?.map(Box::new);
    let end_token = AttachedToken(parser.expect_keyword(Keyword::END)?);
    Ok(Expr::Case { case_token, end_token, operand, conditions, else_result })
}

/// Nulls are allowed everywhere inside a value, so `NOT NULL` is only skipped.
fn inner_type(parser: &mut Parser) -> Parsed<DataType> {
    let ty = parser.parse_data_type()?;
    let _ = take(parser, "NOT NULL") || take(parser, "NULL");
    Ok(ty)
}

fn array(parser: &mut Parser) -> Parsed<DataType> {
    parser.advance_token();
    let element = inner_type(parser)?;
    parser.expect_token(&Token::Gt)?;
    Ok(DataType::Array(ArrayElemTypeDef::AngleBracket(element.into())))
}

fn map(parser: &mut Parser) -> Parsed<DataType> {
    parser.advance_token();
    let key = inner_type(parser)?;
    parser.expect_token(&Token::Comma)?;
    let value = inner_type(parser)?;
    parser.expect_token(&Token::Gt)?;
    Ok(DataType::Map(key.into(), value.into(), MapBracketKind::AngleBrackets))
}

fn row(parser: &mut Parser) -> Parsed<DataType> {
    let close = if parser.next_token().token == Token::Lt { Token::Gt } else { Token::RParen };
    let members = parser.parse_comma_separated(|parser| {
        Ok(StructField {
            field_name: Some(parser.parse_identifier()?),
            field_type: inner_type(parser)?,
            options: None,
        })
    })?;
    parser.expect_token(&close)?;
    Ok(DataType::Struct(members, StructBracketKind::AngleBrackets))
}

/// All times are in UTC, so one with a local zone is like any other.
fn timestamp(parser: &mut Parser) -> Parsed<DataType> {
    let digits = parser.parse_optional_precision()?;
    let _ = take(parser, "WITH LOCAL TIME ZONE") || take(parser, "WITHOUT TIME ZONE");
    Ok(DataType::Timestamp(digits, TimezoneInfo::None))
}
