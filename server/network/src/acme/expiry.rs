//! Reads the time at which a certificate expires.

use jiff::Timestamp;
use yasna::tags::TAG_UTCTIME;
use yasna::{ASN1Error, ASN1ErrorKind, ASN1Result};

/// Where `validity` stands among a version 3 certificate's signed fields (RFC 5280, 4.1).
const VALIDITY: usize = 4;

pub fn of(certificate: &[u8]) -> ASN1Result<Timestamp> {
    let validity = field(&field(certificate, 0)?, VALIDITY)?;
    let seconds = yasna::parse_der(&field(&validity, 1)?, |time| {
        Ok(if time.lookahead_tag()? == TAG_UTCTIME {
            time.read_utctime()?.datetime().unix_timestamp()
        } else {
            time.read_generalized_time()?.datetime().unix_timestamp()
        })
    })?;
    Timestamp::from_second(seconds).map_err(|_| ASN1Error::new(ASN1ErrorKind::Invalid))
}

fn field(sequence: &[u8], index: usize) -> ASN1Result<Vec<u8>> {
    let fields =
        yasna::parse_der(sequence, |reader| reader.collect_sequence_of(|field| field.read_der()))?;
    fields.into_iter().nth(index).ok_or(ASN1Error::new(ASN1ErrorKind::Eof))
}

#[cfg(test)]
mod tests {
    #[test]
    fn both_forms_of_time_are_read_and_a_cut_certificate_is_an_error() {
        for year in [2031, 2051] {
            let mut request = rcgen::CertificateParams::new(["rookery.test".into()]).unwrap();
            request.not_after = rcgen::date_time_ymd(year, 2, 3);
            let made = request.self_signed(&rcgen::KeyPair::generate().unwrap()).unwrap();
            assert_eq!(
                super::of(made.der()).unwrap().to_string(),
                format!("{year}-02-03T00:00:00Z")
            );
            assert!(super::of(&made.der()[..100]).is_err());
        }
    }
}
