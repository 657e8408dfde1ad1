(: line 3: UPDATE needs elements of stockQuotes.xml; $o has none :)
FOR $o IN document("orgo.xml")//orgo
UPDATE $o { DELETE $o/url }
