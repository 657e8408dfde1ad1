<?xml version="1.0" encoding="UTF-8"?>
<!-- The XSLT stage: priced orders become invoices, with the dearest item first. -->
<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
  <xsl:template match="/orders">
    <invoices seller="{@seller}"><xsl:apply-templates select="order"/></invoices>
  </xsl:template>

  <xsl:template match="order">
    <xsl:if test="not(normalize-space(buyer))">
      <xsl:message terminate="yes">order <xsl:value-of select="@id"/>: no buyer</xsl:message>
    </xsl:if>
    <invoice order="{@id}" issued="{@date}" tax="{@tax}" total="{@total}">
      <to><xsl:value-of select="buyer"/></to>
      <xsl:for-each select="line">
        <xsl:sort select="@amount" data-type="number" order="descending"/>
        <item code="{@code}" quantity="{@quantity}" amount="{@amount}"><xsl:value-of select="."/></item>
      </xsl:for-each>
    </invoice>
  </xsl:template>
</xsl:stylesheet>
