//! The statements of a script, as they are written.

use sqlparser::ast::{DataType, Expr, Ident, Query};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use crate::sql::Span;
use crate::sql::dialect::{Parsed, expect, is_word, take};
use crate::sql::text::Text;

pub(super) enum Statement {
    Table {
        name: Ident,
        elements: Vec<Element>,
        options: Vec<Setting>,
    },
    View {
        name: Ident,
        columns: Vec<Ident>,
        query: Box<Query>,
    },
    Function {
        name: Ident,
        component: Setting,
        config: Vec<Setting>,
    },
    Insert {
        table: Ident,
        columns: Vec<Ident>,
        query: Box<Query>,
    },
    Select(Box<Query>),
    Set(Setting),
    /// The end of a statement set. All of a script's queries run together anyway.
    Nothing,
}

/// What stands in the brackets of a `CREATE TABLE`.
pub(super) enum Element {
    Stored {
        name: Ident,
        ty: DataType,
        is_required: bool,
    },
    /// With the key that it is from.
    Metadata {
        name: Ident,
        ty: DataType,
        key: String,
    },
    Computed {
        name: Ident,
        expr: Expr,
    },
    Watermark {
        column: Ident,
        expr: Expr,
    },
}

/// `'key' = 'value'`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Setting {
    pub key: String,
    pub key_span: Span,
    pub value: String,
    pub span: Span,
}

pub(super) fn statement(parser: &mut Parser, text: &Text) -> Parsed<Statement> {
    let _ = take(parser, "EXECUTE STATEMENT SET BEGIN") || take(parser, "EXECUTE");
    if take(parser, "END") || take(parser, "BEGIN STATEMENT SET") {
        return Ok(Statement::Nothing);
    }
    if take(parser, "SET") {
        return setting(parser, text).map(Statement::Set);
    }
    if take(parser, "CREATE") {
        return creation(parser, text);
    }
    if take(parser, "INSERT") {
        let _ = take(parser, "OVERWRITE") || expect(parser, "INTO").map(|()| true)?;
        let table = parser.parse_identifier()?;
        return Ok(Statement::Insert {
            table,
            columns: column_names(parser)?,
            query: parser.parse_query()?,
        });
    }
    match parser.peek_token_ref() {
        first
            if first.token == Token::LParen
                || is_word(&first.token, "SELECT")
                || is_word(&first.token, "WITH") =>
        {
            parser.parse_query().map(Statement::Select)
        }
        other => parser.expected_ref("SELECT, INSERT, CREATE or SET", other),
    }
}

fn creation(parser: &mut Parser, text: &Text) -> Parsed<Statement> {
    let _ = take(parser, "TEMPORARY SYSTEM") || take(parser, "TEMPORARY");
    let Some(kind) = ["TABLE", "VIEW", "FUNCTION"].into_iter().find(|kind| take(parser, kind))
    else {
        return parser.expected_ref("TABLE, VIEW or FUNCTION", parser.peek_token_ref());
    };
    take(parser, "IF NOT EXISTS");
    let name = parser.parse_identifier()?;
    match kind {
        "TABLE" => {
            let elements = bracketed(parser, element)?.into_iter().flatten().collect();
            comment(parser)?;
            expect(parser, "WITH")?;
            Ok(Statement::Table {
                name,
                elements,
                options: bracketed(parser, |parser| setting(parser, text))?,
            })
        }
        "VIEW" => {
            let columns = column_names(parser)?;
            comment(parser)?;
            expect(parser, "AS")?;
            Ok(Statement::View { name, columns, query: parser.parse_query()? })
        }
        _ => {
            expect(parser, "AS")?;
            let (value, span) = quoted(parser, text)?;
            expect(parser, "LANGUAGE")?;
            expect(parser, "WASM")?;
            let config = if take(parser, "WITH") {
                bracketed(parser, |parser| setting(parser, text))?
            } else {
                Vec::new()
            };
            Ok(Statement::Function {
                name,
                component: Setting { key: "component".into(), key_span: span.clone(), value, span },
                config,
            })
        }
    }
}

fn bracketed<T>(
    parser: &mut Parser,
    mut read: impl FnMut(&mut Parser) -> Parsed<T>,
) -> Parsed<Vec<T>> {
    parser.expect_token(&Token::LParen)?;
    let all = parser.parse_comma_separated(|parser| read(parser))?;
    match parser.consume_token(&Token::RParen) {
        true => Ok(all),
        false => parser.expected_ref("a comma or a closing bracket", parser.peek_token_ref()),
    }
}

fn column_names(parser: &mut Parser) -> Parsed<Vec<Ident>> {
    match parser.peek_tokens() {
        [Token::LParen, Token::Word(_), Token::Comma | Token::RParen] => {
            bracketed(parser, |parser| parser.parse_identifier())
        }
        _ => Ok(Vec::new()),
    }
}

fn comment(parser: &mut Parser) -> Parsed<()> {
    if take(parser, "COMMENT") { parser.parse_literal_string().map(drop) } else { Ok(()) }
}

fn quoted(parser: &mut Parser, text: &Text) -> Parsed<(String, Span)> {
    let found = parser.next_token();
    match found.token {
        Token::SingleQuotedString(quoted) => {
            Ok((quoted, text.place(found.span).unwrap_or_default()))
        }
        _ => parser.expected("text in single quotes", found),
    }
}

fn setting(parser: &mut Parser, text: &Text) -> Parsed<Setting> {
    let (key, key_span) = quoted(parser, text)?;
    parser.expect_token(&Token::Eq)?;
    let (value, span) = quoted(parser, text)?;
    Ok(Setting { key, key_span, value, span })
}

/// `None` for a primary key, which Flink does not enforce either.
fn element(parser: &mut Parser) -> Parsed<Option<Element>> {
    if take(parser, "WATERMARK FOR") {
        let column = parser.parse_identifier()?;
        expect(parser, "AS")?;
        return Ok(Some(Element::Watermark { column, expr: parser.parse_expr()? }));
    }
    if take(parser, "PRIMARY KEY") {
        column_names(parser)?;
        return expect(parser, "NOT ENFORCED").map(|()| None);
    }
    if !matches!(parser.peek_token_ref().token, Token::Word(_)) {
        return parser.expected_ref("a column's name", parser.peek_token_ref());
    }
    let name = parser.parse_identifier()?;
    let element = if take(parser, "AS") {
        Element::Computed { name, expr: parser.parse_expr()? }
    } else {
        let ty = parser.parse_data_type()?;
        let is_required = !take(parser, "NULL") && take(parser, "NOT NULL");
        take(parser, "PRIMARY KEY NOT ENFORCED");
        if take(parser, "METADATA") {
            let key = if take(parser, "FROM") {
                parser.parse_literal_string()?
            } else {
                name.value.clone()
            };
            take(parser, "VIRTUAL");
            Element::Metadata { name, ty, key }
        } else {
            Element::Stored { name, ty, is_required }
        }
    };
    comment(parser).map(|()| Some(element))
}
