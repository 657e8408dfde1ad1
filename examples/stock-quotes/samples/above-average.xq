(: Two UPDATE clauses. RETURN sees the copy as they leave it. :)
for $all in document('stockQuotes.xml')/stockQuotes
let $mean := avg($all/stock/price), $cheap := $all/stock[price < $mean]
update $all { delete $cheap, insert <rule>price &gt;= mean</rule> }
update $all { rename $all/stock/price to dear }
return <picks>{$all/rule}{$all/stock[dear]/symbol}{$cheap}</picks>
