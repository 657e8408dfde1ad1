(: A join through two static documents, with nested predicates. :)
FOR $s IN document("stockQuotes.xml")//stock[position() mod 2 = 1 and not(price < 15)],
    $symbol IN $s/symbol/text(),
    $o IN document("orgo.xml")//orgo[name = document("companyProfiles.xml")
                                            //company[symbol[. = $symbol]]/name]
RETURN <link>{$symbol}{$o/url}</link>
