#pragma once

namespace streamapi {

// Gives the system back the recycled buffers, and whatever else the allocator holds unused.
void release_spare_memory();

}  // namespace streamapi
