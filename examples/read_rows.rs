//! Evaluates a program, and reads its rows: `cargo run --example read_rows`.

use gipsy::Gipsy;

const LOAN: &str = "
    round(balance)
    where
      dimension rate, year;
      balance = principal fby.year balance * (1 + #.rate) - 300;
    end";

fn main() -> Result<(), gipsy::Error> {
    let loan = Gipsy::new().program(LOAN).set("principal", 1000);
    for row in loan.over_each("rate", [0.05, 0.1]).over("year", 1..=2).rows()? {
        let row = row?;
        let balance: i64 = row.get()?;
        println!("at {}, {balance} is owed after year {}", row.tags[0], row.tags[1]);
    }
    Ok(())
}
