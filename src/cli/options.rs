//! The options that every command takes, and the output that they govern.

use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use url::Url;

use crate::clickhouse::Connection;
use crate::error::{Error, Result};

#[derive(Args)]
pub(super) struct Options {
    /// ClickHouse's HTTP address
    #[arg(
        long,
        global = true,
        env = "CLICKHOUSE_URL",
        hide_env_values = true,
        default_value = "http://localhost:8123"
    )]
    url: String,
    /// The database to work in [default: the user's]
    #[arg(long, global = true, env = "CLICKHOUSE_DATABASE")]
    database: Option<String>,
    /// The ClickHouse user, whose password is read from CLICKHOUSE_PASSWORD
    #[arg(long, global = true, env = "CLICKHOUSE_USER")]
    user: Option<String>,
    /// Print the result as JSON, for scripts
    #[arg(long, global = true)]
    pub(super) json: bool,
}

impl Options {
    /// A connection that can only read.
    pub(super) fn reader(&self) -> Result<Connection> {
        // Parsed here because clap would repeat a wrong address, with any password in it.
        let address = self.url.trim();
        let address = if address.contains("://") { address.to_owned() } else { format!("http://{address}") };
        let url = Url::parse(&address).map_err(|error| {
            Error::input(format!("--url is not an address such as http://localhost:8123: {error}."))
        })?;
        Ok(Connection {
            user: self.user.clone().unwrap_or_default(),
            password: std::env::var("CLICKHOUSE_PASSWORD").unwrap_or_default(),
            database: self.database.clone().unwrap_or_default(),
            ..Connection::new(url)
        })
    }

    pub(super) fn writer(&self) -> Result<Connection> {
        Ok(Connection { read_only: false, ..self.reader()? })
    }

    /// Prints a command's result: `value` under `--json`, otherwise `text`.
    pub(super) fn print(&self, value: &impl Serialize, text: &str) -> Result<()> {
        if self.json {
            println!("{}", serde_json::to_string(value).map_err(|error| Error::internal(error.to_string()))?);
        } else {
            println!("{text}");
        }
        Ok(())
    }

    /// A bar on standard error, drawn only on a terminal.
    pub(super) fn progress(&self, total: u64, unit: &'static str) -> ProgressBar {
        let style = ProgressStyle::with_template("{wide_bar} {human_pos} of {human_len} {msg}, {eta} left")
            .expect("the template is valid");
        ProgressBar::new(total).with_style(style).with_message(unit)
    }
}
