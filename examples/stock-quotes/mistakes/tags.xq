(: line 4: <quote> is closed by </price> :)
FOR $s IN document("stockQuotes.xml")//stock
RETURN <quote>{$s/price}
       </price>
