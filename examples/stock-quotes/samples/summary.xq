(: No FOR, so there is one row of bindings. :)
LET $prices := document("stockQuotes.xml")//stock/price,
    $low := min($prices), $high := max($prices),
    $spread := $high - $low
LET $half := $spread / 2
RETURN <summary><spread>{$spread}</spread><half>{$half}</half></summary>
