(: line 4: found `AS`, but expected one of: `TO`, `[`, a /step :)
FOR $s IN document("stockQuotes.xml")//stock
UPDATE $s {
  RENAME $s/price AS cost
}
