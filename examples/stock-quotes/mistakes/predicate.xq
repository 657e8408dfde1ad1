(: line 3: the predicate is not XPath 1.0 :)
FOR $all IN document("stockQuotes.xml")/stockQuotes,
    $s IN $all/stock[price > ]
