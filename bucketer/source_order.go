package bucketer

// ReceiptAt returns the receipt of the message that a row came from.
func (b *Bucket) ReceiptAt(place Place) Receipt { return b.messages[place.Message-1].receipt }
