(: line 3: $c is not bound by an earlier FOR or LET :)
FOR $s IN document("stockQuotes.xml")//stock
UPDATE $s { INSERT $c/ceo }
