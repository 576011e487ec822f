#include "media/codecs/reader.hpp"
#include "media/codecs/writers.hpp"

extern "C" [[gnu::visibility("default")]] const dunnock::cli::Codecs dunnock_codecs{
    dunnock::cli::open_media, dunnock::cli::encode_png, dunnock::cli::encode_jpeg,
    dunnock::cli::encode_indexed_png, dunnock::cli::create_video};
