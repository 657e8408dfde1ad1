(: A join with a static document, and one change of each kind. :)
FOR $s IN document("stockQuotes.xml")/stockQuotes/stock,
    $c IN document("companyProfiles.xml")//company[symbol = $s/symbol]
UPDATE $s {
  INSERT $c/ceo
  RENAME $s/symbol TO 'ticker'
  DELETE $s/time
}
